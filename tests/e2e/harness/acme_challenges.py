"""An authority's checks of challenges, against loopback ports. Each says whether the proof is there."""
import ipaddress
import ssl

from cryptography import x509

from .acme_jws import digest, encode
from .client import Client

PREFIX = "/.well-known/acme-challenge/"
ALPN = "acme-tls/1"
_ACME_IDENTIFIER = x509.ObjectIdentifier("1.3.6.1.5.5.7.1.31")


def is_address(name):
    try:
        return bool(ipaddress.ip_address(name))
    except ValueError:
        return False


def passes_http(port, name, proof):
    with Client(port) as client:
        answer = client.get(PREFIX + proof.split(".")[0], host=name)
    return answer.status == 200 and answer.body == proof.encode()


def connect_as_validator(port, name):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols([ALPN])
    server_name = ipaddress.ip_address(name).reverse_pointer if is_address(name) else name
    client = Client(port)
    client.socket = context.wrap_socket(client.socket, server_hostname=server_name)
    return client


def passes_tls_alpn(port, name, proof):
    with connect_as_validator(port, name) as client:
        protocol = client.socket.selected_alpn_protocol()
        extensions = x509.load_der_x509_certificate(client.socket.getpeercert(binary_form=True)).extensions
    names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    marks = [(each.critical, each.value.value) for each in extensions if each.oid == _ACME_IDENTIFIER]
    return (protocol == ALPN and [str(each.value) for each in names] == [name]
            and marks == [(True, b"\x04\x20" + digest(proof))])


def passes_dns(records, name, proof):
    """`records` is a function that gives a record's values."""
    return encode(digest(proof)) in records(f"_acme-challenge.{name}")
