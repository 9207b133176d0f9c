"""A company's network: a proxy that wants a password, and behind it a site with the company's own certificate.

It writes the authority's certificate to the path that it is given, prints the proxy's port, and then each request.
"""
import base64
import datetime
import socketserver
import ssl
import sys
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM
LOGIN = b"Basic " + base64.b64encode(b"ada:proxy-password")
PAGE = b"HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\ncontent-length: 8\r\nconnection: close\r\n\r\nintranet"
authority_key, site_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))


def certificate(name: str, key: ec.EllipticCurvePrivateKey, extension: x509.ExtensionType) -> bytes:
    now, day = datetime.datetime.now(datetime.timezone.utc), datetime.timedelta(days=1)
    issuer, subject = (x509.Name.from_rfc4514_string(f"CN={it}") for it in ("Company", name))
    built = x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number(), now - day, now + day)
    return built.add_extension(extension, critical=False).sign(authority_key, hashes.SHA256()).public_bytes(PEM)


authority = Path(sys.argv[1])
authority.write_bytes(certificate("Company", authority_key, x509.BasicConstraints(ca=True, path_length=None)))
site = authority.with_name("site.pem")
site.write_bytes(
    certificate("shop", site_key, x509.SubjectAlternativeName([x509.DNSName("shop.localhost")]))
    + site_key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
)
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(site)


class Proxy(socketserver.BaseRequestHandler):
    def read_head(self) -> bytes:
        head = b""
        while not head.endswith(b"\r\n\r\n") and (byte := self.request.recv(1)):
            head += byte
        return head

    def handle(self) -> None:
        head = self.read_head()
        print(head.split(b" HTTP/")[0].decode(), flush=True)
        if LOGIN not in head:
            return self.request.sendall(b"HTTP/1.1 407 Login\r\ncontent-length: 0\r\n\r\n")
        if head.startswith(b"CONNECT"):
            self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            self.request = tls.wrap_socket(self.request, server_side=True)
            self.read_head()
        self.request.sendall(PAGE)


server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Proxy)
print(server.server_address[1], flush=True)
server.serve_forever()
