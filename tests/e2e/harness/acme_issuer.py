"""The signing side of the scripted ACME authority."""
import dataclasses
import datetime
import secrets

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.x509.oid import ExtendedKeyUsageOID

from .acme_jws import encode
from .certificates import Authority, _alternative_name


@dataclasses.dataclass
class Issued:
    """`start` and `end` are Unix times, and `id` is its name in ARI."""
    name: str
    serial: int
    start: int
    end: int
    id: str
    key: object
    chain: bytes = dataclasses.field(repr=False)


class Issuer(Authority):
    """An intermediate that certifies other people's keys. `root` is the file to trust."""

    def __init__(self, folder, name):
        root = Authority(folder, f"{name} root")
        super().__init__(folder, name, root)
        self.root = root.cert

    def certify(self, name, key, start, end):
        """As with Let's Encrypt's newer profiles, the subject is empty."""
        start, end = int(start), int(end)
        serial = secrets.randbits(128) | 1 << 127  # With the top bit set, DER needs a leading zero.
        key_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        builder = x509.CertificateBuilder(self._subject, x509.Name([]), key, serial,
                                          *map(datetime.datetime.utcfromtimestamp, (start, end)))
        builder = builder.add_extension(x509.SubjectAlternativeName([_alternative_name(name)]), True)
        builder = builder.add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False)
        leaf = builder.add_extension(key_id, False).sign(self._key, hashes.SHA256())
        ari_id = f"{encode(key_id.key_identifier)}.{encode(serial.to_bytes(17, 'big'))}"
        return Issued(name, serial, start, end, ari_id, key,
                      leaf.public_bytes(serialization.Encoding.PEM) + self._chain)
