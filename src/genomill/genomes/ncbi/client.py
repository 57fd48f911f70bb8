"""Fetch files over HTTP from a server that may stall, cut them short or ask for a pause."""

import fcntl
import hashlib
import json
import random
from collections.abc import Callable
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import IO, Self, TypeVar
from urllib.parse import quote

import httpx

from genomill import __version__
from genomill.compute.threads import check_interrupted, interrupted
from genomill.config.ncbi import NcbiSettings
from genomill.errors import GenomillError
from genomill.io.atomic import atomic_path, write_atomically

Result = TypeVar("Result")
MAX_FILE_BYTES, MAX_TEXT_BYTES = 16 << 30, 16 << 20
_LONGEST_PAUSE, _LONGEST_ASKED_PAUSE = 60, 300
_VALIDATORS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}


class NotFoundError(GenomillError):
    """The server says that it has no such file."""


class DownloadError(GenomillError):
    """Every try failed."""


class _TryAgainError(Exception):
    def __init__(self, cause: str, pause: float = 0) -> None:
        super().__init__(cause)
        self.pause = pause


class Client:
    """Paths start at the server's root. Threads may share it."""

    def __init__(self, settings: NcbiSettings) -> None:
        self._settings = settings
        self._http = httpx.Client(
            # Checksums and ranges are of the bytes as they are stored.
            headers={"User-Agent": f"genomill/{__version__}", "Accept-Encoding": "identity"},
            timeout=settings.timeout,
            limits=httpx.Limits(max_connections=settings.connections),
            follow_redirects=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self._http.close()

    def url(self, path: str) -> str:
        return f"{self._settings.url.rstrip('/')}/{quote(path)}"

    def exists(self, path: str) -> bool:
        """One try: where the server does not say yes, the answer is no."""
        with suppress(httpx.HTTPError), self._http.stream("GET", self.url(path)) as response:
            return response.is_success
        return False

    def text(self, path: str, is_whole: Callable[[str], object]) -> str:
        def attempt() -> str:
            self._receive(path, content := BytesIO(), {}, MAX_TEXT_BYTES)
            if not is_whole(text := content.getvalue().decode(errors="replace")):
                raise _TryAgainError("it is not what NCBI keeps there")
            return text

        return self._retried(path, attempt)

    def download(self, path: str, target: Path, md5: str) -> None:
        """`target` appears once it has this checksum. A broken download resumes, also next run."""
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{target.name}.{md5}.resume")
        with open(partial, "a+b") as file:
            with suppress(OSError):  # some shared file systems have no locks
                fcntl.flock(file, fcntl.LOCK_EX)

            def attempt() -> None:
                if _md5(file) != md5:
                    self._receive(path, file, {})
                    if _md5(file) != md5:
                        file.truncate(0)
                        raise _TryAgainError("its checksum is not the one that NCBI lists")

            try:
                self._retried(path, attempt)
            except NotFoundError:
                partial.unlink(missing_ok=True)
                raise
            with suppress(FileNotFoundError):  # another run held the lock, and has finished it
                partial.replace(target)

    def refresh(self, path: str, target: Path, is_whole: Callable[[IO[bytes]], bool]) -> bool:
        """Bring a file that changes up to date, and tell whether it was sent anew."""
        noted, headers = target.with_name(f"{target.name}.headers"), {}
        with suppress(OSError, ValueError):
            known = json.loads(noted.read_bytes()) if target.exists() else {}
            headers = {_VALIDATORS[name]: value for name, value in known.items()}
        received: dict[str, str] = {}

        def attempt() -> None:
            # Only the server can tell that the part at hand is of the version that it has now.
            version = received.get("etag", received.get("last-modified"))
            if not version:
                file.truncate(0)
            file.seek(0, 2)
            asked = {"If-Range": version} if version else headers
            if not self._receive(path, file, asked, validators=received):
                raise FileExistsError
            if not is_whole(file):
                received.clear()
                raise _TryAgainError("it is cut short, or not what NCBI keeps there")

        try:
            with atomic_path(target) as temporary, open(temporary, "a+b") as file:
                self._retried(path, attempt)
        except FileExistsError:
            return False
        write_atomically(noted, json.dumps(received))
        return True

    def _receive(
        self,
        path: str,
        file: IO[bytes],
        headers: dict[str, str],
        limit: int = MAX_FILE_BYTES,
        validators: dict[str, str] | None = None,
    ) -> bool:
        """Complete `file` from where it stands. False if it is unchanged."""
        start = file.tell()
        headers = headers | ({"Range": f"bytes={start}-"} if start else {})
        with self._http.stream("GET", self.url(path), headers=headers) as response:
            if (status := response.status_code) == 304:
                return False
            resumed = response.headers.get("content-range", "").startswith(f"bytes {start}-")
            if status == 416 or (status == 206 and not resumed):
                file.truncate(0)
                raise _TryAgainError("the server would not resume it")
            self._check(path, response)
            announced = response.headers.get("content-length", "")
            too_large = DownloadError(f"{self.url(path)}: over {limit:,} bytes, the limit")
            if announced.isdecimal() and int(announced) > limit:
                raise too_large
            if status != 206:
                file.seek(0)
                file.truncate()
                if validators is not None:
                    validators.clear()
                    validators |= {k: v for k, v in response.headers.items() if k in _VALIDATORS}
            # Some servers label a .gz file as gzip-encoded. It must stay as it is.
            for block in response.iter_raw() if path.endswith(".gz") else response.iter_bytes():
                file.write(block)
                check_interrupted()
                if file.tell() > limit:
                    file.truncate(0)
                    raise too_large
        return True

    def _check(self, path: str, response: httpx.Response) -> None:
        status = response.status_code
        answer = f"the server answered {status} {response.reason_phrase}"
        if status in (404, 410):
            raise NotFoundError(f"{self.url(path)}: {answer}")
        if status in (408, 429) or status >= 500:
            asked = response.headers.get("retry-after", "")
            raise _TryAgainError(answer, float(asked) if asked.isdecimal() else 0)
        if status not in (200, 206):
            raise DownloadError(f"{self.url(path)}: {answer}")

    def _retried(self, path: str, attempt: Callable[[], Result]) -> Result:
        failures = 0
        while True:
            try:
                return attempt()
            except (httpx.RequestError, _TryAgainError) as error:
                failures += 1
                if failures > self._settings.retries:
                    cause = str(error) or type(error).__name__
                    raise DownloadError(f"{self.url(path)}: {cause} (try {failures})") from None
                asked = min(getattr(error, "pause", 0), _LONGEST_ASKED_PAUSE)
            pause = min(self._settings.pause * 2 ** (failures - 1), _LONGEST_PAUSE)
            # Unevenly, so that connections that failed together do not return together.
            if interrupted.wait(max(asked, pause * random.uniform(0.75, 1.25))):
                raise KeyboardInterrupt


def _md5(file: IO[bytes]) -> str:
    """Leaves the file at its end."""
    digest = hashlib.md5(usedforsecurity=False)
    file.seek(0)
    while block := file.read(1 << 20):
        digest.update(block)
    return digest.hexdigest()
