"""An ACME authority on loopback, which records each request and lets a test replace or hold its answer."""
import dataclasses
import email.utils
import json
import math
import secrets
import ssl
import threading

from .acme_issuer import Issuer
from .acme_jws import Jws
from .acme_protocol import AcmeProtocol, Answer, problem
from .backend import Backend, response
from .certificates import Authority
from .ports import free_port
from .waiting import PATIENCE, wait_until

ACCOUNT_STEPS = ["directory", "nonce", "account"]
# An order is polled only at an authority that `is_slow`.
ORDER_STEPS = ["order", "authorization", "challenge", "finalize", "poll", "certificate"]
HANG_UP = b""


@dataclasses.dataclass
class Call:
    """One request. `proceed()` does what a sound authority would do, and returns its Answer."""
    step: str
    request: object
    time: float
    proceed: object = None
    name: str = None
    payload: object = None
    account: str = None
    key: dict = None
    order: object = None
    issued: object = None


class Hold:
    """A script that holds requests until release(). With `acts_first`, only their answers are held."""

    def __init__(self, acts_first):
        self._acts_first = acts_first
        self._released = threading.Event()
        self._calls = []

    def __call__(self, call):
        answer = call.proceed() if self._acts_first else None
        self._calls.append(call)
        self._released.wait(3 * PATIENCE)
        return answer or call.proceed()

    def wait(self):
        """Returns the first Call that is held."""
        return wait_until(lambda: self._calls, "a request to be held")[0]

    def release(self):
        self._released.set()


@dataclasses.dataclass
class _Rule:
    step: str
    name: str
    script: object
    times: float


class _TlsBackend(Backend):
    def __init__(self, context, script, port):
        self._context = context
        super().__init__(script, port=port)

    def _serve(self, peer):
        peer.socket = self._context.wrap_socket(peer.socket, server_side=True, do_handshake_on_connect=False)
        super()._serve(peer)


class AcmeServer(AcmeProtocol):
    """It keeps its port and its state when it is stopped and started again.

    `ca` is the file that its own TLS certificate chains to, and `root` is that for the ones it issues.
    close() raises the first mistake that a client made.
    """

    def __init__(self, folder, name="Scripted CA", scheme="https", host="127.0.0.1"):
        self._port = free_port()
        super().__init__(f"{scheme}://{host}:{self._port}", Issuer(folder, name))
        self.directory = f"{self.base}/directory"
        self.root = self.issuer.root
        self.calls = []
        self._rules = []
        self._holds = []
        self._nonces = set()
        self._lock = threading.Lock()
        self._server = self._context = None
        authority = Authority(folder)
        self.ca = authority.cert
        if scheme == "https":
            own = authority.issue(host, days=(-1, 3650))
            self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._context.load_cert_chain(own.cert, own.key)

    def settings(self):
        """The config's `acme` section."""
        return {"directory": self.directory, "ca": str(self.ca) if self._context else None}

    def start(self):
        if self._context:
            self._server = _TlsBackend(self._context, self._serve, self._port)
        else:
            self._server = Backend(self._serve, port=self._port)
        return self

    def on(self, step, script, name=None, times=math.inf):
        """`script` is an Answer, raw bytes to send before closing, or a function from a Call to either.

        It applies to every name unless one is given. The latest script that applies is used.
        """
        self._rules.insert(0, _Rule(step, name, script, times))

    def hold(self, step, name=None, acts_first=False, times=math.inf):
        self._holds.append(Hold(acts_first))
        self.on(step, self._holds[-1], name, times)
        return self._holds[-1]

    def behave(self):
        """Forgets every script, and releases what is held."""
        self._rules = []
        for hold in self._holds:
            hold.release()

    def calls_to(self, step, name=None):
        return [call for call in self.calls if call.step == step and name in (None, call.name)]

    def wait_for_calls(self, step, count=1, name=None):
        wait_until(lambda: len(self.calls_to(step, name)) >= count, f"{count} requests for {step}")
        return self.calls_to(step, name)

    def close(self):
        self.behave()
        server, self._server = self._server, None
        if server:
            server.close()

    def _serve(self, peer, request):
        call = Call(request.target.split("/")[1], request, self.now())
        call.proceed = lambda: self._proceed(call)
        with self._lock:
            refusal = self._read(call)
            self.calls.append(call)
            script = refusal or self._choose_script(call)
        answer = script(call) if callable(script) else script
        if isinstance(answer, Answer):
            peer.send(self._encode(answer, call))
        else:
            peer.send(answer).close()

    def _read(self, call):
        """Fills in the call. Returns an Answer if it must be refused."""
        request = call.request
        assert request["User-Agent"] and request["Host"] == self.base.split("//")[1], request
        if call.step in ("directory", "nonce", "renewal_info"):
            assert request.method == "GET" or (request.method, call.step) == ("HEAD", "nonce"), request
            call.issued = next((each for each in self.issued if request.target.endswith(f"/{each.id}")), None)
            call.name = call.issued and call.issued.name
            return None
        assert request.method == "POST" and request["Content-Type"] == "application/jose+json", request
        message = Jws(json.loads(request.body))
        header, call.payload = message.header, message.payload
        assert header["url"] == self.base + request.target, header
        assert header["nonce"] in self._nonces, f"a nonce was made up, or used twice: {header}"
        self._nonces.remove(header["nonce"])
        assert {"jwk", "kid"} & set(header) == {"jwk" if call.step == "account" else "kid"}, header
        call.account = header.get("kid")
        if call.account and call.account not in self.accounts:
            return problem("accountDoesNotExist", "no such account")
        call.key = header.get("jwk") or self.accounts[call.account]["key"]
        message.verify(call.key)
        if call.step == "order":
            call.name = call.payload["identifiers"][0]["value"]
        elif call.step in ORDER_STEPS:
            call.order = self.orders[int(request.target.split("/")[2])]
            call.name = call.order.name
            if call.order.account != call.account:
                return problem("unauthorized", "the order is another account's", 403)
        return None

    def _choose_script(self, call):
        for rule in self._rules:
            if rule.step == call.step and rule.name in (None, call.name) and rule.times > 0:
                rule.times -= 1
                return rule.script
        return self._proceed

    def _proceed(self, call):
        with self._lock:
            return getattr(self, f"answer_{call.step}")(call)

    def _encode(self, answer, call):
        method, nonce = call.request.method, None
        if method == "POST" or call.step == "nonce":
            self._nonces.add(nonce := secrets.token_urlsafe(16))
        fields = {"Content-Type": "application/json", "Date": email.utils.formatdate(self.now(), usegmt=True),
                  "Replay-Nonce": nonce, **answer.fields}
        fields = {name: value for name, value in fields.items() if value is not None}
        body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        return response(None if method == "HEAD" or answer.status == 204 else body, fields, answer.status)
