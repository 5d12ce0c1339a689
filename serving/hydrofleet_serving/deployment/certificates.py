"""The self-signed TLS certificate of a USV's endpoint."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from hydrofleet.fleet.members import Member
from hydrofleet_serving.deployment import names

_VALID = timedelta(days=3_650)  # a boat may be out of reach when a shorter one ends


def endpoint_certificate(usv: Member) -> tuple[str, str]:
    """A certificate and its key, for the USV's Service, its `address` and a forwarded port."""
    service = f"{names.object_name(usv.name)}-predictor"
    hosts = [service, f"{service}.{names.NAMESPACE}.svc", "localhost", "127.0.0.1"]
    hosts += [usv.address.rpartition(":")[0].strip("[]")] if usv.address else []
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, service)])
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + _VALID)
        .add_extension(x509.SubjectAlternativeName(map(_host_name, hosts)), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return certificate.public_bytes(pem).decode(), private.decode()


def _host_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host)
