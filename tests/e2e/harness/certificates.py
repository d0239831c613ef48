"""Throwaway authorities and certificates for tests."""

from __future__ import annotations

import datetime
import ipaddress
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

PrivateKey = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey
Extensions = Sequence[x509.ExtensionType]

_numbers = itertools.count(1)


@dataclass(frozen=True)
class Certificate:
    """Two PEM files: the certificate with any intermediates, and its key."""

    cert: Path
    key: Path
    der: bytes

    def entry(self) -> dict[str, str]:
        """Returns it as an item of the config's `certificates`."""
        return {"cert": str(self.cert), "key": str(self.key)}


class Authority:
    """A root, or with `parent` an intermediate. `cert` is the file to trust."""

    def __init__(self, folder: Path, name: str = "Test CA", parent: Authority | None = None) -> None:
        self.folder = Path(folder)
        self._key = _make_key("ecdsa")
        self._subject = _common_name(name)
        certificate = (parent or self)._sign(
            self._subject, self._key, (-1, 3650), [x509.BasicConstraints(ca=True, path_length=None)]
        )
        self._chain: bytes = _pem(certificate) + parent._chain if parent else b""
        self.cert = self.folder / f"ca-{next(_numbers)}.pem"
        self.cert.write_bytes(_pem(certificate))

    def issue(
        self,
        *names: str,
        kind: str = "ecdsa",
        common_name: str | None = None,
        days: tuple[float, float] = (-1, 90),
    ) -> Certificate:
        """Issues a server certificate. `names` are host names or addresses, `kind` is "ecdsa" or "rsa", and
        `days` are the start and end of its validity, counted from now."""
        extensions: list[x509.ExtensionType] = [x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])]
        if names:
            extensions.append(x509.SubjectAlternativeName([_alternative_name(name) for name in names]))
        return self._issue(_common_name(common_name or names[0]), kind, days, extensions)

    def issue_client(
        self,
        common_name: str,
        organization: str | None = None,
        kind: str = "ecdsa",
        days: tuple[float, float] = (-1, 90),
    ) -> Certificate:
        parts = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, organization)] if organization else []
        subject = x509.Name([*parts, x509.NameAttribute(NameOID.COMMON_NAME, common_name)])
        return self._issue(subject, kind, days, [x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])])

    def _issue(
        self, subject: x509.Name, kind: str, days: tuple[float, float], extensions: Extensions
    ) -> Certificate:
        key = _make_key(kind)
        certificate = self._sign(subject, key, days, extensions)
        stem = self.folder / f"leaf-{next(_numbers)}"
        der = certificate.public_bytes(serialization.Encoding.DER)
        files = Certificate(stem.with_suffix(".pem"), stem.with_suffix(".key"), der)
        files.cert.write_bytes(_pem(certificate) + self._chain)
        files.key.write_bytes(
            key.private_bytes(
                serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
            )
        )
        files.key.chmod(0o600)
        return files

    def _sign(
        self, subject: x509.Name, key: PrivateKey, days: tuple[float, float], extensions: Extensions
    ) -> x509.Certificate:
        now = datetime.datetime.now(datetime.timezone.utc)
        builder = x509.CertificateBuilder(
            issuer_name=self._subject,
            subject_name=subject,
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
        )
        builder = builder.not_valid_before(now + datetime.timedelta(days=days[0]))
        builder = builder.not_valid_after(now + datetime.timedelta(days=days[1]))
        for extension in extensions:
            builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        return builder.sign(self._key, hashes.SHA256())


def _make_key(kind: str) -> PrivateKey:
    if kind == "rsa":
        return rsa.generate_private_key(public_exponent=65537, key_size=2048)
    if kind == "ecdsa":
        return ec.generate_private_key(ec.SECP256R1())
    raise ValueError(f"unknown kind of key: {kind}")


def _common_name(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _alternative_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


def _pem(certificate: x509.Certificate) -> bytes:
    return certificate.public_bytes(serialization.Encoding.PEM)
