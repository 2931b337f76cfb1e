from ktflow.registry.markdown import code


def test_users_text_cannot_leave_its_code_span():
    assert code("a`<img src=x>\n|b") == "`a <img src=x>  b`"
    assert code("x" * 100, limit=3) == "`xxx…`"
