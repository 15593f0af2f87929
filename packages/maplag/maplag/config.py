"""Every setting of `maplag`."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat

from advcommon.config import Chat, Filter, GroupColumns, Names, Settings, Shared, Training

Share = Annotated[float, Field(gt=0, le=1)]


class Sentences(Settings):
    model: str = Field("sentence-transformers/all-MiniLM-L6-v2", description="BERT encoder for sentence choice")
    share: float = Field(0.35, gt=0, le=1, description="Share of an essay's sentences to rewrite, at least one")
    count: int | None = Field(None, ge=1, description="A fixed number of sentences instead")
    tries: int = Field(4, ge=1, description="Phrases tried for each edit wanted, before settling for fewer edits")


class Phrases(Settings):
    reach: int | None = Field(None, ge=0, description="The paper's fixed N: words each side of the keyword")
    keep_spelling: bool = Field(True, description="Leave phrases with a misspelt word alone, as a fill would mend it")
    keep_quotations: bool = Field(True, description="Leave the words between quotation marks alone")
    anchored: bool = Field(
        True, description="For `synonym`: build fills from near-synonyms; false gives the paper's free fills"
    )
    nearness: float = Field(0.5, gt=0, le=1, description="Least similarity of a near-synonym")


class Infill(Settings):
    model: str = Field("facebook/bart-base", description="A BART model")
    fills: int = Field(2, ge=1, description="M: fills per phrase")
    within: float | None = Field(1.5, gt=0, description="Drop fills this many nats behind the best; empty keeps all")
    beams: int = Field(3, ge=1, le=32, description="Branches decoded per phrase")
    top_k: int | None = Field(None, ge=1, description="Sample from this many tokens instead of beam search")
    longer: int = Field(3, ge=0, description="θ: words that a fill may add")
    shorter: int | None = Field(3, ge=0, description="Words that a fill may lose; empty means any number")
    context: int | None = Field(5, ge=1, description="Words each side that the models read; empty means the sentence")


class Guards(Settings):
    enabled: bool = Field(True, description="Check meaning, fluency, negation, numbers and repetition")
    level: bool = Field(
        True,
        description="Also check spelling, inflection, pronouns and how common the words are",
    )
    similarity_model: str = Field("sentence-transformers/all-MiniLM-L6-v2", description="Sentence encoder")
    fluency_model: str = Field("distilbert/distilgpt2", description="Causal language model")
    entailment_model: str = Field("cross-encoder/nli-MiniLM2-L6-H768", description="NLI model")
    synonym_model: str = Field(
        "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli",
        description="A stricter NLI model, which checks each synonym once",
    )
    similarity: float = Field(0.88, ge=0, le=1, description="Least cosine between the old and the new wording")
    fluency: float = Field(
        3, description="Most that the wording's surprisal may change, in nats, plus 1 a further word with `level`"
    )
    entailment: float = Field(0.97, ge=0, le=1, description="Least probability that each wording entails the other")


class ScoreFilter(Filter):
    bands: int = Field(5, ge=2, description="Most score bands per prompt")
    delta: float = Field(1, gt=0, description="δ: least likelihood ratio")
    reject: Literal["skilled", "always", "never"] = Field(
        "skilled", description="When δ rejects fills; `skilled` needs a held-out AUC of at least .75"
    )
    test_phrases: int = Field(400, ge=0, description="Held-out phrases on which the filter's skill is measured")


class Network(Settings):
    embedding: Literal["glove", "bert"] | None = Field(None, description="Overrides the model's embedding")
    cell: Literal["lstm", "gru"] | None = Field(None, description="Overrides the model's recurrent layer")
    glove: str = Field("glove-wiki-gigaword-50", description="A GloVe text file, or the name of a gensim download")
    bert: str = Field("google-bert/bert-base-uncased", description="The frozen encoder of the `bert` embedding")
    filters: int = Field(64, ge=1, description="Convolution filters")
    hidden: int = Field(48, ge=1, description="Recurrent units in each direction")
    dropout: float = Field(0.3, ge=0, lt=1, description="Dropout before the output")
    training: Training = Training(epochs=20, learning_rate=1e-3, batch_size=32, patience=5, optimizer="rmsprop")


class Best(Settings):
    encoders: Names = Field(
        ("sentence-transformers/all-MiniLM-L6-v2", "distilbert/distilroberta-base"),
        min_length=1,
        description="Frozen encoders, each as NAME or NAME:LAYERS; the first finds topics",
    )
    screen: bool = Field(
        True, description="Flag off-topic essays, and have `best` ignore repeated passages and padding"
    )
    order: float = Field(0.04, ge=0, le=1, description="Share of the scale that sentences in random order cost")
    rows: int = Field(6000, ge=20, description="Most training rows per prompt; memory grows with its square")


class Audit(Settings):
    essays: int = Field(100, ge=0, description="Essays per prompt for the gaming checks and the attacks")
    queries: int = Field(50, ge=0, description="The targeted attack's queries per essay; 0 skips both attacks")


class Study(Settings):
    models: tuple[str, ...] = Field(("best",), min_length=1, description="Scorers to compare")
    settings: tuple[tuple[Share, PositiveFloat], ...] = Field(((0.3, 0.5),), description="(ratio, size) pairs")
    seeds: tuple[NonNegativeInt, ...] = Field((0,), min_length=1, description="Training seeds")
    folds: tuple[Annotated[int, Field(ge=0, le=4)], ...] = Field(
        (0,), min_length=1, description="Of five 60/20/20 folds"
    )
    folds_file: str | None = Field(None, description="A table of ids and `fold_0` to `fold_4`, instead of seeded folds")
    training_essays: int | None = Field(None, ge=10, description="Train on only this many essays of each fold")
    attacked_essays: int = Field(0, ge=0, description="Test essays on which each trained scorer is attacked afresh")


class Config(Shared):
    score_column: Names = Field((), description="Column of scores; for `train`, one for each trait")
    prompt_column: str | None = Field(None, description="Column of prompts")
    prompt: Names = Field((), description="Use only these prompts")
    rater_columns: Names = Field((), description="Two raters' columns")
    machine_column: Names = Field((), description="For `audit`: scores that are in the file; a second is the baseline")
    baseline: str | None = Field(None, description="For `audit`: another scorer to compare with")
    pool: bool | None = Field(
        None, description="Treat all prompts as one; empty means if they are small and share a scale"
    )
    scale: tuple[float, float, PositiveFloat] | None = Field(
        None, description="Least score, top score and step; empty means the data's"
    )
    source_text: Names = Field(
        (), description="Text files with the prompt or its reading, to flag responses that copy it"
    )
    review_share: float = Field(
        0.2, ge=0, le=1, description="Share of essays to mark for review, the flagged ones first"
    )
    ratio: Share = Field(0.3, description="Share of a sentence's words to rewrite")
    rewriter: str = Field("phrase", description="What writes the new wordings: phrase, synonym or a model")
    size: float = Field(0.5, ge=0, le=20, description="New essays per original")
    per_source: int = Field(5, ge=1, description="Most rewrites of one essay")
    model: str = Field("best", description="The scorer to train")
    scorer: str | None = Field(None, description="The model that `score`, `audit` and `explain` use")
    group_column: GroupColumns = ()
    lower_flagged: bool = Field(True, description="Give the lowest score to a response that is flagged as unscorable")
    hold_out: bool = Field(True, description="Keep a fifth of the essays for a test figure")
    consistency: float = Field(10, ge=0, description="Weight of the loss that ties a rewrite's score to its source's")
    sentences: Sentences = Sentences()
    phrases: Phrases = Phrases()
    infill: Infill = Infill()
    guards: Guards = Guards()
    filter: ScoreFilter = ScoreFilter()
    network: Network = Network()
    best: Best = Best()
    audit: Audit = Audit()
    study: Study = Study()
    chat: Chat = Chat()

    @staticmethod
    def implied_by(version: int) -> dict[str, Any]:
        older: dict[str, Any] = {"guards": {"level": False}, "pool": False, "best": {"order": 0}} if version < 3 else {}
        return older | ({"rewriter": "synonym"} if version < 2 else {})
