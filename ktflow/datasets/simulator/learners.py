"""What students know, how it changes, and what a platform sees of it. Skill is on the scale of question difficulty."""

import numpy as np

from ktflow.datasets.simulator.curriculum import DAY, TOPIC_SIZE, Curriculum, Floats, Integers, Practice

MOST_LEARNED = 2.2  # what practice can add to a concept's skill
LASTING_SHARE = 0.4  # of what is learned; the rest fades
ENGAGEMENT_SPREAD = 0.5
TYPICAL_QUESTIONS = 20  # a concept's most asked, over which its mastery is averaged
OBSERVED = ("seconds", "correct", "hint_count", "response_time")


class Learners:
    """A block of students, who all take one step at a time."""

    def __init__(self, curriculum: Curriculum, students: int, rng: np.random.Generator) -> None:
        self.curriculum, self.rng = curriculum, rng
        shape = (students, curriculum.concepts)
        ability = rng.normal(0, 0.7, (students, 1))
        topic = np.arange(curriculum.concepts) // TOPIC_SIZE
        self.prior = ability + rng.normal(0, 0.5, (students, topic[-1] + 1))[:, topic] + rng.normal(-0.3, 0.5, shape)
        self.lasting = np.zeros(shape)
        self.fading = np.zeros(shape)  # as it stood at `practised_at`
        self.practised_at = np.zeros(shape)
        self.learning_rate = rng.lognormal(-2.6, 0.4, students)
        self.memory_seconds = DAY * rng.lognormal(2.0, 0.5, students)
        self.engagement = rng.normal(0, ENGAGEMENT_SPREAD, students)
        self.pace = rng.normal(0, 0.2, students)
        self.clock = np.zeros(students)

    def work_through(self, practice: Practice) -> dict[str, Floats]:
        """Returns each of OBSERVED for every row of the practice."""
        observed = np.empty((len(OBSERVED), len(practice.question)))
        for position in range(practice.lengths.max()):
            who = np.flatnonzero(practice.lengths > position)
            rows = practice.first_row[who] + position
            self._wait(who, practice.pause[rows])
            observed[:, rows] = self._answer(who, practice.question[rows])
        return dict(zip(OBSERVED, observed, strict=True))

    def mastery(self) -> Floats:
        """[students, concepts]: the chance of answering a concept's typical questions now, at ordinary engagement."""
        course = self.curriculum
        who = np.arange(len(self.clock))[:, None]
        mastery = np.empty_like(self.prior)
        for concept in range(course.concepts):
            typical = np.arange(*course.first_question[concept : concept + 2])[:TYPICAL_QUESTIONS]
            chance = course.chance(typical, self._skill_on(who, typical))
            mastery[:, concept] = np.average(chance, axis=1, weights=course.popularity[typical])
        return mastery

    def _wait(self, who: Integers, pause: Floats) -> None:
        """Engagement drifts slowly within a session and starts afresh after a long break."""
        self.clock[who] += pause
        kept = 0.97 * np.exp(-pause / DAY)
        fresh = self.rng.normal(0, ENGAGEMENT_SPREAD, len(who))
        self.engagement[who] = kept * self.engagement[who] + np.sqrt(1 - kept**2) * fresh

    def _answer(self, who: Integers, question: Integers) -> tuple[Floats, ...]:
        course, rng = self.curriculum, self.rng
        skill = self._skill_on(who, question) + self.engagement[who]
        correct = (rng.random(len(who)) < course.chance(question, skill)).astype(np.float64)
        # Hints and time reflect the skill itself, so they tell a lucky guess from knowledge and a slip from ignorance.
        ease = skill - course.difficulty[question]
        hints = rng.binomial(4, 1 / (1 + np.exp(0.9 * ease + 0.6 + 1.6 * correct))).astype(np.float64)
        log_seconds = course.log_seconds[question] + self.pace[who] - 0.3 * ease + rng.normal(0, 0.35, len(who))
        response_time = np.exp(log_seconds).round(1)
        self.clock[who] += response_time

        rate = self.learning_rate[who] * (0.7 + 0.3 * correct)
        main, second = course.main_concept[question], course.second_concept[question]
        self._learn(who, main, rate)
        self._learn(who, second, 0.5 * rate * (second != main))
        return self.clock[who], correct, hints, response_time

    def _learn(self, who: Integers, concept: Integers, rate: Floats) -> None:
        fading = self._remembered(who, concept)
        gain = rate * (MOST_LEARNED - self.lasting[who, concept] - fading)
        self.lasting[who, concept] += LASTING_SHARE * gain
        self.fading[who, concept] = fading + (1 - LASTING_SHARE) * gain
        self.practised_at[who, concept] = self.clock[who]

    def _remembered(self, who: Integers, concept: Integers) -> Floats:
        idle = self.clock[who] - self.practised_at[who, concept]
        return self.fading[who, concept] * np.exp(-idle / self.memory_seconds[who])

    def _skill_on(self, who: Integers, question: Integers) -> Floats:
        main, second = (
            self.prior[who, concept] + self.lasting[who, concept] + self._remembered(who, concept)
            for concept in (self.curriculum.main_concept[question], self.curriculum.second_concept[question])
        )
        return (main + second) / 2
