"""Pages for the cache. Each follows from its target, its user and the time at which an origin was asked."""
import hashlib
from dataclasses import dataclass

COOKIE, AUTHORIZATION = b"cookie", b"authorization"
ROUTE_TTL_SECONDS = 2
EDITION_SECONDS = 5  # A page changes this often, so that a revalidation may get either 304 or 200.

# Fields of a request, and of the origin's response to it.
VISIT_FIELD = b"x-soak-visit"  # of no other request; a public page sets it as a cookie
USER_FIELD = b"x-soak-user"  # the credential that the page was made for
MADE_FIELD = b"x-soak-made"  # by the monotonic clock, which all processes share; a 304 renews it
PORTS_FIELD = b"x-soak-ports"  # of the worker and of the origin, on the connection that brought the page

Purge = tuple[str, ...]  # the arguments of `proxyctl cache purge`


@dataclass(frozen=True)
class Kind:
    usable_seconds: int  # for which a cache may give it out
    cache_control: str = ""
    route: str = "cached"
    credential: bytes = b""  # the field that makes it a different page for each user
    vary: bytes = b""

    @property
    def is_public(self) -> bool:
        return self.cache_control.startswith("public")


KINDS = {
    "lasting": Kind(600, "public, max-age=600"),
    "brief": Kind(1, "public, max-age=1"),
    "pooled": Kind(1, "public, max-age=1", route="cached-threaded"),
    "lenient": Kind(4, "public, max-age=1, stale-while-revalidate=3, stale-if-error=3"),
    "checked": Kind(0, "public, no-cache"),
    "timed": Kind(ROUTE_TTL_SECONDS),
    # Each of these is kept from other users by a different rule.
    "private": Kind(0, "private, max-age=600", credential=COOKIE),
    "unmarked": Kind(ROUTE_TTL_SECONDS, credential=COOKIE),
    "keyed": Kind(ROUTE_TTL_SECONDS, route="cached-by-user", credential=COOKIE),
    "varied": Kind(3, "max-age=3", credential=COOKIE, vary=COOKIE),
    "login": Kind(3, "max-age=3", credential=AUTHORIZATION),
}


def is_page(target: bytes) -> bool:
    return target.startswith(b"/cached")


@dataclass(frozen=True)
class Page:
    kind_name: str
    section: str
    name: str
    size: int
    chunked: bool = False
    milliseconds: int = 0  # that the origin takes over it

    @classmethod
    def parse(cls, target: str) -> "Page":
        _, _, kind, section, name, size, framing, milliseconds = target.split("/")
        return cls(kind, section, name, int(size), framing == "chunked", int(milliseconds))

    @property
    def kind(self) -> Kind:
        return KINDS[self.kind_name]

    @property
    def folder(self) -> str:
        return f"/{self.kind.route}/{self.kind_name}/{self.section}/"

    @property
    def target(self) -> str:
        framing = "chunked" if self.chunked else "sized"
        return f"{self.folder}{self.name}/{self.size}/{framing}/{self.milliseconds}"

    @property
    def tag(self) -> str:
        return f"topic-{self.name}"

    @property
    def purges(self) -> tuple[Purge, Purge, Purge, Purge]:
        """Those that name it: by URL, by prefix, by tag, and with everything else."""
        return ((f"http://localhost{self.target}",), ("--prefix", f"http://localhost{self.folder}"),
                ("--tag", self.tag), ("--all",))

    def etag(self, user: bytes, made: float) -> bytes:
        return b'"%s"' % hashlib.sha256(self._seed(user, made)).hexdigest()[:16].encode()

    def body(self, user: bytes, made: float) -> bytes:
        return hashlib.shake_128(self._seed(user, made)).digest(self.size)

    def _seed(self, user: bytes, made: float) -> bytes:
        return b"%s %s %d" % (self.target.encode(), user, made // EDITION_SECONDS)
