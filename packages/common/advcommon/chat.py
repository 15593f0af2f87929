"""The one client for OpenAI-compatible servers. Text goes to the address in the model's name, and nowhere else."""

import os
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel

from advcommon import progress
from advcommon.config import Chat
from advcommon.errors import InputError
from advcommon.execution import cache

CHAT = "chat:"
ALTERNATIVES = 20
"""Log-probabilities asked for at each token: the most that OpenAI's API allows."""
LOOPBACK = ("localhost", "127.0.0.1", "::1")
Request = Mapping[str, Any]


class Token(BaseModel):
    """A token of an answer, and the log-probability of each that could have stood there, itself included."""

    text: str
    options: dict[str, float]


class Reply(BaseModel):
    """`text` is empty for a refusal. `tokens` is empty where the server gives no log-probabilities."""

    text: str = ""
    tokens: list[Token] = []
    cut_off: bool = False

    @property
    def answer(self) -> str:
        """The text after any reasoning."""
        return self.text.rpartition("</think>")[2]


@dataclass
class Usage:
    """What one run has asked of servers, and which of them refuse to be asked for log-probabilities."""

    counts: Counter[str] = field(default_factory=Counter)
    without_logprobs: set[str] = field(default_factory=set)
    lock: threading.Lock = field(default_factory=threading.Lock)


_usage: ContextVar[Usage | None] = ContextVar("usage", default=None)


@contextmanager
def metered() -> Iterator[Counter[str]]:
    """Yield the block's counts of requests and tokens, which share one budget."""
    token = _usage.set(usage := Usage())
    try:
        yield usage.counts
    finally:
        _usage.reset(token)


def count(name: str, amount: int) -> None:
    if usage := _usage.get():
        usage.counts[name] += amount


def parse_name(name: str) -> tuple[str, str]:
    """Return the model and the base URL of `chat:MODEL@BASE_URL`."""
    model, found, rest = name.removeprefix(CHAT).partition("@http")
    url = urlsplit(f"http{rest}")
    if url.username or url.password or url.query:  # the name is stored and logged, so the message must not repeat it
        raise InputError("A chat model's URL cannot hold a key. Put it in a variable, and set `chat.key_variable`.")
    if not (model and found and url.scheme in ("http", "https") and url.hostname):
        raise InputError("Name a chat model with its server, as in chat:llama3.2@http://127.0.0.1:11434/v1.")
    return model, url.geturl()


@dataclass(frozen=True)
class ChatModel:
    name: str
    settings: Chat

    def complete(self, requests: Sequence[Request], logprobs: bool = False) -> list[Reply]:
        """Return the reply to each request. Each is saved as it comes, so an unfinished run asks for none again."""
        usage, token = _usage.get() or Usage(), cache.attempt_token()
        paths = [cache.root() / "chat" / cache.digest(self.name, token, request, logprobs) for request in requests]
        replies = {path: Reply.model_validate_json(saved) for path in paths if (saved := cache.load(path))}
        missing = {path: request for path, request in zip(paths, requests, strict=True) if path not in replies}
        if missing:
            with self._client() as client, progress.bar(len(missing)) as bar:

                def ask(path: Any) -> None:
                    replies[path] = self._ask(client, missing[path], logprobs, usage)
                    cache.save(path, replies[path].model_dump_json().encode())
                    bar.update()

                with ThreadPoolExecutor(self.settings.concurrency) as pool:
                    list(pool.map(ask, missing))  # the first failure cancels what has not started
        return [replies[path] for path in paths]

    def _key(self) -> str | None:
        if (variable := self.settings.key_variable) and not os.environ.get(variable):
            raise InputError("Setting 'chat.key_variable' names no environment variable that is set. Export it first.")
        return os.environ[variable] if variable else None

    def _client(self) -> Any:
        """Return a client that follows no redirect, and takes no key or account from OpenAI's usual variables."""
        import openai  # slow to import

        url = parse_name(self.name)[1]
        return openai.OpenAI(
            base_url=url,
            api_key=self._key() or "none",
            timeout=self.settings.timeout,
            max_retries=self.settings.retries,
            default_headers={"OpenAI-Organization": openai.omit, "OpenAI-Project": openai.omit},  # type: ignore[dict-item]
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False, trust_env=urlsplit(url).hostname not in LOOPBACK
            ),
        )

    def _ask(self, client: Any, request: Request, logprobs: bool, usage: Usage) -> Reply:
        import openai

        self._spend(usage)
        asking = logprobs and self.name not in usage.without_logprobs
        extra = {"logprobs": True, "top_logprobs": ALTERNATIVES} if asking else {}
        try:
            response = client.chat.completions.create(model=parse_name(self.name)[0], **request, **extra)
        except openai.APIError as error:
            rejected = getattr(error, "status_code", None) in (400, 403, 422)
            if rejected and asking and "logprobs" in str(error):
                usage.without_logprobs.add(self.name)
                return self._ask(client, request, logprobs, usage)
            if rejected and any(word in str(error) for word in ("content_filter", "content_policy", "context")):
                return Reply()  # this one text was refused, or is too long
            reason = str(error).replace(self._key() or "\0", "***")[:300]
            raise InputError(
                f"{self.name} failed: {reason} Put that right and run the same command to carry on."
            ) from None
        if not getattr(response, "choices", None):
            raise InputError(f"{self.name} does not answer as an OpenAI-compatible server. Does its URL end in /v1?")
        with usage.lock:
            usage.counts["tokens"] += getattr(response.usage, "total_tokens", None) or 0
        return _reply(response.choices[0])

    def _spend(self, usage: Usage) -> None:
        with usage.lock:
            for name in ("requests", "tokens"):
                if usage.counts[name] >= getattr(self.settings, name):
                    raise InputError(
                        f"Stopped at the budget `chat.{name}`, after {usage.counts['requests']:,} requests and "
                        f"{usage.counts['tokens']:,} tokens. The answers are saved: run the same command to carry on."
                    )
            usage.counts["requests"] += 1


def _reply(choice: Any) -> Reply:
    tokens = [
        Token(text=each.token, options={o.token: o.logprob for o in [*(each.top_logprobs or []), each]})
        for each in getattr(choice.logprobs, "content", None) or []
    ]
    return Reply(text=choice.message.content or "", tokens=tokens, cut_off=choice.finish_reason == "length")
