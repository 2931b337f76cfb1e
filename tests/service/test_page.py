import json

import pytest
from fastapi.testclient import TestClient

from ktflow.service.app import create_app
from ktflow.service.champion import Champion
from ktflow.service.startup import open_answer_store
from tests.fixtures.browser import open_served


def test_the_page_is_open_and_holds_nothing_of_the_log_but_its_examples_need_the_token(store):
    champion = Champion(store, "2")
    with TestClient(create_app(champion, "secret", open_answer_store(store.root))) as client:
        page = client.get("/")
        assert page.status_code == 200 and page.text == client.get("/docs").text
        assert "secret" not in page.text and not any(name in page.text for name in champion.current.tracer.concepts)
        assert client.get("/examples").status_code == 401
        client.headers["Authorization"] = "Bearer secret"
        examples, routes = client.get("/examples").json(), client.get("/openapi.json").json()["paths"]
        assert set(examples) == {path for path, methods in routes.items() if "post" in methods}
        assert all(client.post(path, json=body).status_code == 200 for path, body in examples.items())


@pytest.mark.slow
@pytest.mark.parametrize("token", ["", "a secret"])
def test_in_a_browser_every_route_can_be_tried_offline(store, start_server, browser, token):
    from playwright.sync_api import expect

    with start_server("ktflow.cli", "serve", "--store", "--workspace", store.root, KT_TOKEN=token) as service:
        page = open_served(browser, str(service.base_url).rstrip("/"))
        expect(page.locator("section")).to_have_count(len(service.get("/openapi.json").json()["paths"]))
        for typed, problem in [("wrong", "That is not the service's token."), (token, "")] * bool(token):
            page.get_by_label("Token").fill(typed)
            page.keyboard.press("Enter")
            expect(page.get_by_role("alert")).to_have_text(problem)
        expect(page.locator("textarea").last).not_to_be_empty()
        for route in page.locator("section").all():
            route.get_by_role("button", name="Send").click()
            expect(route.get_by_role("status")).to_contain_text("200")
            expect(route.locator("pre")).not_to_be_empty()
            answer = json.loads(route.locator("pre").text_content())
            assert answer.get("model_version") == 1 or answer.get("stored") == 1 or answer["erased"] is False
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == 390 and not page.refused
