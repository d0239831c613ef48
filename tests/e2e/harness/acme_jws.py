"""Strict checks of the signed messages of ACME (RFC 7515, 7638 and 8555)."""
import base64
import hashlib
import hmac
import json
import re

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils


def encode(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def decode(text):
    assert re.fullmatch(r"[\w-]*", text, re.ASCII), f"not unpadded base64url: {text!r}"
    return base64.urlsafe_b64decode(text + "=" * (-len(text) % 4))


def digest(text):
    return hashlib.sha256(text.encode()).digest()


def thumbprint(jwk):
    members = {name: jwk[name] for name in ("crv", "kty", "x", "y")}
    return encode(digest(json.dumps(members, separators=(",", ":"))))


def public_key(jwk):
    assert (jwk["kty"], jwk["crv"]) == ("EC", "P-256") and "d" not in jwk, jwk
    x, y = decode(jwk["x"]), decode(jwk["y"])
    assert len(x) == len(y) == 32, jwk
    return ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), b"\4" + x + y)


class Jws:
    """A message in the flattened JSON form. `payload` is None in a POST-as-GET."""

    def __init__(self, message):
        assert set(message) == {"protected", "payload", "signature"}, message
        self.header = json.loads(decode(message["protected"]))
        self.payload = json.loads(decode(message["payload"])) if message["payload"] else None
        self._signed = f"{message['protected']}.{message['payload']}".encode()
        self._signature = decode(message["signature"])

    def verify(self, jwk):
        assert self.header["alg"] == "ES256" and len(self._signature) == 64, self.header
        r, s = (int.from_bytes(half, "big") for half in (self._signature[:32], self._signature[32:]))
        public_key(jwk).verify(utils.encode_dss_signature(r, s), self._signed, ec.ECDSA(hashes.SHA256()))

    def has_mac(self, key):
        assert self.header["alg"] == "HS256" and "nonce" not in self.header, self.header
        return self._signature == hmac.digest(key, self._signed, "sha256")
