"""What a well-behaved ACME authority (RFC 8555 and 9773) answers. A client's mistake fails an assertion."""
import dataclasses
import datetime
import secrets
import time

from cryptography import x509

from . import acme_challenges as challenges
from .acme_jws import Jws, decode, public_key, thumbprint

DAY = 86400


@dataclasses.dataclass
class Answer:
    """A `body` that is not bytes is sent as JSON."""
    body: object = b""
    status: int = 200
    fields: dict = dataclasses.field(default_factory=dict)


def problem(kind, detail="the script says so", status=400, retry_after=None, **members):
    fields = {"Content-Type": "application/problem+json"}
    if retry_after is not None:
        fields["Retry-After"] = retry_after
    return Answer({"type": f"urn:ietf:params:acme:error:{kind}", "detail": detail, **members}, status, fields)


def rfc3339(moment):
    return datetime.datetime.utcfromtimestamp(int(moment)).isoformat() + "Z"


@dataclasses.dataclass
class Order:
    """An order for one name, with its one authorization. `request` is the payload that asked for it."""
    number: int
    account: str
    request: dict
    proof: str
    status: str = "pending"
    challenge: str = None
    error: dict = None
    issued: object = None

    name = property(lambda self: self.request["identifiers"][0]["value"])
    token = property(lambda self: self.proof.split(".")[0])


class AcmeProtocol:
    """Each `answer_STEP` takes a Call. The attributes before `accounts` are for tests to set."""

    def __init__(self, base, issuer):
        self.base = base
        self.issuer = issuer
        self.now = time.time
        self.lifetime = 90 * DAY
        self.eab = {}  # Key IDs and their keys. If there are any, a binding is compulsory.
        self.profiles = {}  # Names and their lifetimes.
        self.offers_ari = False
        self.ari_retry_after = None
        self.windows = {}  # Serial numbers, and the start and end that ARI suggests for each.
        self.offered = ["tls-alpn-01", "dns-01", "http-01"]
        self.checks = {}  # Types of challenge, and functions of a name and a proof. Other types just pass.
        self.blocked = set()  # Names and types of challenge whose validation fails.
        self.is_slow = False  # Whether a validation and an issuance each take until the next poll.
        self.postpones = False  # Whether validations stay in progress.
        self.reuses_authorizations = False
        self.accounts = {}
        self.orders = []
        self.issued = []
        self.validations = []  # The name, the type of challenge, and whether it passed.

    def orders_for(self, name):
        return [order for order in self.orders if order.name == name]

    def issued_for(self, name):
        return [issued for issued in self.issued if issued.name == name]

    def certify(self, order, key):
        """A test may replace this, to issue a wrong certificate."""
        lifetime = self.profiles.get(order.request.get("profile"), self.lifetime)
        start = self.now() - 1
        return self.issuer.certify(order.name, key, start, start + lifetime)

    def answer_directory(self, _call):
        directory = {"newNonce": f"{self.base}/nonce", "newAccount": f"{self.base}/account",
                     "newOrder": f"{self.base}/order",
                     "meta": {"termsOfService": f"{self.base}/terms",
                              "externalAccountRequired": bool(self.eab)}}
        if self.offers_ari:
            directory["renewalInfo"] = f"{self.base}/renewal_info"
        if self.profiles:
            directory["meta"]["profiles"] = {name: "a profile" for name in self.profiles}
        return Answer(directory)

    def answer_nonce(self, call):
        return Answer(status=200 if call.request.method == "HEAD" else 204)

    def answer_account(self, call):
        url = f"{self.base}/update/{thumbprint(call.key)}"
        if url in self.accounts:
            return Answer(self._describe_account(url), 200, {"Location": url})
        if call.payload.get("onlyReturnExisting"):
            return problem("accountDoesNotExist")
        assert call.payload["termsOfServiceAgreed"] is True
        if self.eab and "externalAccountBinding" not in call.payload:
            return problem("externalAccountRequired", "this authority needs a binding")
        if self.eab:
            binding = Jws(call.payload["externalAccountBinding"])
            assert binding.header["url"] == f"{self.base}/account" and binding.payload == call.key
            if not binding.has_mac(self.eab.get(binding.header["kid"], b"")):
                return problem("unauthorized", "the binding does not verify", 403)
        self.accounts[url] = {"key": call.key, "contact": call.payload.get("contact", [])}
        return Answer(self._describe_account(url), 201, {"Location": url})

    def answer_update(self, call):
        assert call.account == self.base + call.request.target
        if "contact" in (call.payload or {}):
            self.accounts[call.account]["contact"] = call.payload["contact"]
        return Answer(self._describe_account(call.account))

    def answer_order(self, call):
        kind = "ip" if challenges.is_address(call.name) else "dns"
        assert call.payload["identifiers"] == [{"type": kind, "value": call.name}]
        if "profile" in call.payload and call.payload["profile"] not in self.profiles:
            return problem("invalidProfile", "no such profile")
        if "replaces" in call.payload:
            assert self.offers_ari, "`replaces` was sent to an authority without ARI"
            assert call.payload["replaces"] in [issued.id for issued in self.issued_for(call.name)]
        order = Order(len(self.orders), call.account, call.payload,
                      f"{secrets.token_urlsafe(32)}.{thumbprint(call.key)}")
        proven = [each for each in self.orders_for(call.name) if each.status == "valid"]
        if self.reuses_authorizations and proven:
            order.status, order.challenge = "ready", proven[0].challenge
        self.orders.append(order)
        return Answer(self._describe_order(order), 201, {"Location": self._url("poll", order)})

    def answer_authorization(self, call):
        order, is_wild = call.order, call.name.startswith("*.")
        assert call.payload is None
        self._validate(order)
        kinds = [kind for kind in self.offered if kind == "dns-01" or not is_wild]
        if order.status != "pending":
            kinds = [order.challenge]
        identifier = {**order.request["identifiers"][0], "value": order.name.removeprefix("*.")}
        return Answer({"status": order.status if order.status in ("pending", "invalid") else "valid",
                       "identifier": identifier, "expires": rfc3339(self.now() + 7 * DAY),
                       "challenges": [self._describe_challenge(order, kind) for kind in kinds],
                       **({"wildcard": True} if is_wild else {})})

    def answer_challenge(self, call):
        order, kind = call.order, call.request.target.rsplit("/", 1)[1]
        assert call.payload in ({}, None)
        if call.payload is not None and not order.challenge:
            order.challenge = kind
        if call.payload is None or not self.is_slow:
            self._validate(order)
        return Answer(self._describe_challenge(order, kind),
                      fields={"Link": f'<{self._url("authorization", order)}>;rel="up"'})

    def answer_finalize(self, call):
        order = call.order
        if order.status != "ready":
            return problem("orderNotReady", f"the order is {order.status}", 403)
        csr = x509.load_der_x509_csr(decode(call.payload["csr"]))
        names = csr.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        assert csr.is_signature_valid and [str(name.value) for name in names] == [order.name]
        assert isinstance(names[0], x509.IPAddress) == challenges.is_address(order.name)
        assert all(part.value == order.name and len(part.value) <= 64 for part in csr.subject)
        assert csr.public_key().curve.name == "secp256r1"
        assert csr.public_key().public_numbers() != public_key(call.key).public_numbers()
        order.issued = self.certify(order, csr.public_key())
        self.issued.append(order.issued)
        order.status = "processing" if self.is_slow else "valid"
        return Answer(self._describe_order(order), fields={"Location": self._url("poll", order)})

    def answer_poll(self, call):
        assert call.payload is None
        self._validate(call.order)
        if call.order.status == "processing":
            call.order.status = "valid"
        return Answer(self._describe_order(call.order))

    def answer_certificate(self, call):
        assert call.payload is None and call.order.status == "valid"
        return Answer(call.order.issued.chain, fields={"Content-Type": "application/pem-certificate-chain"})

    def answer_renewal_info(self, call):
        issued = call.issued
        assert self.offers_ari and issued, f"no such certificate: {call.request.target}"
        life = issued.end - issued.start
        start, end = self.windows.get(issued.serial, (issued.start + 0.8 * life, issued.start + 0.9 * life))
        fields = {"Retry-After": self.ari_retry_after} if self.ari_retry_after else {}
        return Answer({"suggestedWindow": {"start": rfc3339(start), "end": rfc3339(end)}}, fields=fields)

    def _validate(self, order):
        if order.status != "pending" or not order.challenge or self.postpones:
            return
        check = self.checks.get(order.challenge, lambda name, proof: True)
        try:
            if self.blocked & {order.name, order.challenge}:
                raise TimeoutError("Timeout during connect (likely firewall problem)")
            if not check(order.name.removeprefix("*."), order.proof):
                order.error = problem("unauthorized", "the proof is not there").body
        except OSError as error:
            order.error = problem("connection", str(error)).body
        order.status = "invalid" if order.error else "ready"
        self.validations.append((order.name, order.challenge, not order.error))

    def _url(self, step, order):
        return f"{self.base}/{step}/{order.number}"

    def _describe_account(self, url):
        return {"status": "valid", "contact": self.accounts[url]["contact"]}

    def _describe_order(self, order):
        described = {**order.request, "status": order.status,
                     "expires": rfc3339(self.now() + 7 * DAY), "finalize": self._url("finalize", order),
                     "authorizations": [self._url("authorization", order)]}
        if order.status == "valid":
            described["certificate"] = self._url("certificate", order)
        return described

    def _describe_challenge(self, order, kind):
        described = {"type": kind, "url": f"{self._url('challenge', order)}/{kind}", "token": order.token,
                     "status": "pending"}
        if kind == order.challenge:
            described["status"] = {"pending": "processing", "invalid": "invalid"}.get(order.status, "valid")
        if kind == order.challenge and order.error:
            described["error"] = order.error
        return described
