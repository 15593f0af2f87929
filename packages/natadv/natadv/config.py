"""Every setting of `natadv`."""

from typing import Any, Literal

from pydantic import Field

from advcommon.config import Attribution, Chat, Filter, GroupColumns, Names, Settings, Shared, Training


class Probe(Settings):
    rows: int | None = Field(2500, ge=1, description="Training rows to attribute, drawn by seed; empty means all")
    seeds: int | None = Field(300, ge=1, description="Most held-out rows whose keys prompt the generator")
    longest: int | None = Field(40, ge=1, description="Prefer rows of at most this many words, premise included")
    round: str | None = Field(None, description="Train on this round first, where the data has rounds")
    ig_steps: int = Field(3, ge=2, description="Most IG steps per training row")
    lime_samples: int = Field(48, ge=8, description="Most LIME samples per training row")
    mistakes: bool = Field(True, description="Also train on rows that the target gets wrong")
    keys: Literal["attributed", "random"] = Field("attributed", description="`random` is the control")


class Prompting(Settings):
    model: str = Field("HuggingFaceTB/SmolLM2-360M-Instruct", description="The instruction model of `prompted`")
    rows: int = Field(400, ge=1, description="Most rows to attribute, for keys and examples")
    examples: int = Field(5, ge=1, description="Examples in a prompt")
    temperature: float = Field(0.9, gt=0, description="Below 1 favours likelier tokens")
    guidance: float = Field(
        3, ge=0, description="Weight of the label wanted against the one that the target should give"
    )
    steering: float = Field(1.5, ge=0, description="Weight of words that lead the target to the wrong label")
    plausible: float = Field(0.05, ge=0, le=1, description="Least chance of a token, as a share of the likeliest's")
    tokens: int = Field(64, ge=1, le=512, description="Most new tokens for a text")
    openings: bool = Field(True, description="Also begin texts with words that call for a hard construction")
    edits: bool = Field(True, description="Also give new endings to rows that the target nearly gets wrong")


class Generator(Settings):
    kind: str = Field("auto", description="`--generator`: auto, tuned, prompted, or a model to prompt")
    model: str = Field("distilbert/distilgpt2", description="The causal language model that `tuned` starts from")
    layers: int | None = Field(6, ge=1, description="Top layers to tune, without dropout; empty tunes everything")
    training: Training = Training(epochs=3, learning_rate=4e-4, batch_size=32)


class Decoding(Settings):
    opposites: bool = Field(False, description="Ask only for the opposite of an NLI label, not for each other label")
    familiar: int = Field(3, ge=0, description="Training texts that must use a key before it prompts the generator")
    top_k: int = Field(10, ge=1, description="Sample from this many tokens")
    temperature: float = Field(0.8, gt=0, description="Below 1 favours likelier tokens")
    guidance: float = Field(4, ge=0, description="Weight of the requested label against the predicted one")
    plausible: float = Field(0.15, ge=0, le=1, description="Least chance of a token, as a share of the likeliest's")
    variety: float = Field(3, ge=0, description="Penalty on an opening that other texts have taken")
    repeats: bool = Field(False, description="Let a sampled text repeat its tokens freely")
    tokens: int = Field(64, ge=1, le=512, description="Most new tokens for a single text")
    pair_tokens: int = Field(48, ge=1, le=512, description="Most new tokens for a hypothesis")
    pair_beams: int = Field(1, ge=1, description="Above 1, hypotheses come from beam search, without guidance")


class Checks(Settings):
    all_texts: bool = Field(
        False, description="Check form, fluency and copying on real texts too, not only generated ones"
    )
    fluency_model: str = Field("distilbert/distilgpt2", description="Language model behind the naturalness proxy")
    natural: float = Field(0.9, gt=0, le=1, description="A text must be as fluent as this share of real rows")
    overlap: float = Field(
        0.75, gt=0, le=1, description="Overlap of words and word pairs that makes a copy or a near-duplicate"
    )


class Judging(Settings):
    precision: float = Field(0.9, gt=0, lt=1, description="Share of confirmed failures that must be real")
    floor: float | None = Field(None, ge=0, lt=1, description="Least threshold; empty means the judges' own")
    threshold: float | None = Field(None, ge=0, le=1, description="A fixed confidence instead of calibration")
    minutes: float | None = Field(
        None, gt=0, description="Time budget for the default judges; empty means 2, rising to 5 for 7,500 rows"
    )
    rows: int = Field(3000, ge=1, description="Most calibration rows")
    label_map: dict[str, str] = Field({}, description="Data label to judge's label")
    descriptions: dict[str, str] = Field(
        {}, description="What each label means, as a phrase or a whole sentence, for zero-shot and chat models"
    )
    text_judges: Names = Field(
        (), description="The judges of labelled rows but NLI pairs; empty means those that measure best"
    )
    pair_judges: Names = Field(
        ("MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli", "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli"),
        description="The `nli` judge's models, the quickest first",
    )
    short_pair_judge: str | None = Field(
        "cross-encoder/nli-deberta-v3-large",
        description="Must agree with them where the premise is short; empty asks them alone",
    )
    zero_shot: Names = Field(
        ("MoritzLaurer/deberta-v3-base-zeroshot-v2.0", "MoritzLaurer/deberta-v3-large-zeroshot-v2.0"),
        min_length=1,
        max_length=2,
        description="The `zero-shot` judge's NLI models: one that screens, and one that decides",
    )
    template: str | None = Field(
        None, description="A zero-shot hypothesis, with `{label}`; empty means one that suits the labels' names"
    )
    sentence_encoder: str = Field(
        "sentence-transformers/all-mpnet-base-v2", description="The `encoder` judge's frozen model"
    )
    encoder: str = Field("distilbert/distilroberta-base", description="The model that the `tuned` judge starts from")
    words: int = Field(800_000, ge=1, description="Most words, over all epochs, that the `tuned` judge trains on")
    training: Training = Training(epochs=4, learning_rate=8e-5, batch_size=32)
    use_filter: bool = Field(False, description="Also require the class-conditioned MLM to favour the judged label")
    filter: Filter = Filter()


class Attack(Settings):
    queries: int = Field(200, ge=1, description="Most queries of the target per text")
    candidates: int = Field(20, ge=1, description="Substitutes considered per word")
    similarity: float = Field(0.84, ge=0, le=1, description="Least cosine between the source and its variant")
    flips: int = Field(2, ge=1, description="Most words that HotFlip changes")
    vectors: str | None = Field(None, description="Word vectors as text, such as TextFooler's counter-fitted ones")
    masked_model: str = Field("distilbert/distilroberta-base", description="Proposes substitutes without `vectors`")
    similarity_model: str = Field("sentence-transformers/all-MiniLM-L6-v2", description="Sentence encoder")


class Hardening(Settings):
    layers: int | None = Field(6, ge=1, description="Top layers to tune; empty tunes everything")
    training: Training = Training(epochs=2, learning_rate=1e-5, batch_size=16)
    examples: int | None = Field(None, ge=1, description="Tune on this many of the failures; empty means all")
    replay: float = Field(3, ge=0, description="Replayed rows per failure")
    mentions: float = Field(1.2, ge=0, description="Harmless group mentions per failure, for abuse classifiers")
    control: bool = Field(
        True, description="Also tune with replayed rows in the failures' place, to show what they add"
    )
    keep_worse: bool = Field(False, description="Hand over the model even if it is clearly worse on the held-out rows")
    test_rows: int = Field(5000, ge=1, description="Most held-out rows to report on")


class Review(Settings):
    rows: int | None = Field(None, ge=1, description="Export this many, suspects first; empty means all")
    any_label: str | None = Field(None, description="A label that wins if any reviewer gives it; else the majority")


class Config(Shared):
    pair_column: str | None = Field(None, description="Column of hypotheses")
    label_column: str | None = Field(None, description="Column of labels")
    unlabelled: Names = Field((), description="Further labels that mean a row has none")
    group_column: GroupColumns = ()
    files: str | None = Field(None, description="The pattern of files to read when --data is a folder")
    target: str | None = Field(None, description="The model under test")
    label_map: dict[str, str] = Field({}, description="Data label to target's label")
    judge: Names = Field((), description="Judges or models, which must all agree; none means the default")
    harmless_label: str | None = Field(None, description="The label of harmless text; found from the names if empty")
    attribution: Literal["ig", "lime"] | None = Field(None, description="Empty means IG, or LIME for a function")
    method: str = Field("natadv", description="How candidates are made")
    count: int = Field(300, ge=1, le=1_000_000, description="Candidates to make")
    relearn_after: int | None = Field(
        None, ge=1, description="Tune the generator on its failures after this many candidates, and as they double"
    )
    calibration: Names = Field((), description="Labelled rows that fit and calibrate the judge, for `verify`")
    replay: Names = Field((), description="Original training rows, for `harden`")
    test: Names = Field((), description="Held-out rows, for `harden`")
    workbooks: Names = Field((), description="Reviewers' workbooks, for `review import`")
    fail_under: float | None = Field(None, ge=0, le=1, description="Least accuracy that passes `evaluate`")
    baseline: str | None = Field(None, description="An earlier model, which `evaluate` compares the target with")
    fail_if_worse: bool = Field(False, description="Fail `evaluate` if a paired test finds the target worse than that")
    explain: Attribution = Attribution()
    probe: Probe = Probe()
    generator: Generator = Generator()
    prompting: Prompting = Prompting()
    decoding: Decoding = Decoding()
    checks: Checks = Checks()
    judging: Judging = Judging()
    attack: Attack = Attack()
    hardening: Hardening = Hardening()
    review: Review = Review()
    chat: Chat = Chat()

    @staticmethod
    def implied_by(version: int) -> dict[str, Any]:
        if version > 1:
            return {}
        judging = {"text_judges": ["words", "tuned"], "short_pair_judge": None}
        return {"judging": judging, "checks": {"all_texts": True}, "generator": {"kind": "tuned"}}
