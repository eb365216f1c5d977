"""The package index, as the user's pip or uv is set up to reach it."""

import ast
import contextlib
import logging
import os
import re
import ssl
import subprocess
import sys
from typing import cast

import httpx2
import unearth
from unearth.auth import MultiDomainBasicAuth
from unearth.fetchers import Fetcher, PyPIClient

from ..errors import UserError

_DEFAULT_INDEX = "https://pypi.org/simple/"
_TIMEOUT = 60


class NoSuchVersionError(UserError):
    """The index has the package, but in other versions."""


class Index:
    def __init__(self) -> None:
        settings = _pip_settings()
        main = os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL")
        self.urls = [settings.get("index-url") or main or _DEFAULT_INDEX]
        self.urls += settings.get("extra-index-url", "").split()
        if settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
            self.urls = []
        self.links = settings.get("find-links", "").split()
        self.client = PyPIClient(
            trusted_hosts=settings.get("trusted-host", "").split(),
            verify=ssl.create_default_context(cafile=settings["cert"])
            if "cert" in settings
            else True,
            proxy=settings.get("proxy"),
            timeout=_TIMEOUT,
            follow_redirects=True,
        )
        self.client.auth = MultiDomainBasicAuth(index_urls=self.urls, prompting=False)

    def find(self, requirement: str) -> unearth.Link:
        """The best wheel for this machine."""
        if not self.urls and not self.links:
            raise UserError(f"{requirement} is not in the cache, and pip is set to use no index")
        logging.getLogger("unearth").setLevel(logging.ERROR)  # Our own error gives the cause.
        session = cast(Fetcher, self.client)  # unearth's own client; its annotations disagree.
        finder = unearth.PackageFinder(
            session, index_urls=self.urls, find_links=self.links, only_binary=[":all:"]
        )
        try:
            match = finder.find_best_match(requirement)
        except (httpx2.HTTPError, ValueError, KeyError, TypeError) as error:
            raise UserError(f"cannot read {self._places()} for {requirement}: {error}") from error
        if match.best:
            return match.best.link
        versions = ", ".join(dict.fromkeys(str(each.version) for each in match.candidates))
        detail = f"; there is {versions}" if versions else f": {self._state_of(requirement)}"
        kind = NoSuchVersionError if versions else UserError
        raise kind(f"found no wheel of {requirement} in {self._places()}{detail}")

    def _places(self) -> str:
        return ", ".join(map(without_password, [*self.urls, *self.links]))

    def _state_of(self, requirement: str) -> str:
        """unearth passes over an index that fails, so ask again to learn why."""
        name = re.split(r"[^\w.-]", requirement)[0]
        for url in self.urls:
            try:
                response = self.client.get(f"{url.rstrip('/')}/{name}/")
            except httpx2.HTTPError as error:
                return f"the index cannot be reached ({error})"
            if response.is_error:
                return f"the index answers {response.status_code} {response.reason_phrase}"
        return "none is listed for this machine"


def without_password(url: str) -> str:
    return re.sub(r"//[^/]*@", "//", url)


def _pip_settings() -> dict[str, str]:
    """From its files and its variables, by its own order of precedence."""
    command = [sys.executable, "-m", "pip", "config", "list"]
    listing = subprocess.run(command, capture_output=True, errors="replace", check=False).stdout
    settings = {}
    for section in ("global", "install", ":env:"):
        for key, value in re.findall(rf"(?m)^{section}\.([\w-]+)=(.*)", listing):
            with contextlib.suppress(ValueError, SyntaxError):
                settings[key] = str(ast.literal_eval(value))
    return settings
