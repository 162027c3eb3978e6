"""Opens sealed packets as docs/wire.md describes them, with none of pgmcast's code."""

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

UPSTREAM_TYPES = {0x02, 0x08, 0x09, 0x0C, 0x0D}


def label(key, packet):
    nonce = bytearray(packet[:44])
    nonce[6:8] = 0, 0
    nonce[16:18] = nonce[16] & 0xFC, 0
    nonce[21:24] = nonce[21] & 0xC0, 0, 0
    if packet[4] == 0x0F:
        nonce[40:44] = bytes(4)
    label_key = HKDF(SHA256(), 32, bytes(16), b"pgmcast 1 label").derive(key)
    return AESGCM(label_key).encrypt(bytes(nonce), b"", None)[:2]


def unseal(key, packet, mark=b""):
    """The PGM packet, with a checksum of 0. An upstream packet needs its source's mark."""
    epoch = int.from_bytes(packet[18:24], "big") >> 22
    info = b"pgmcast 1 seal" + packet[2:4] + epoch.to_bytes(4, "big")
    sender_key = HKDF(SHA256(), 32, packet[24:40], info).derive(key)
    text = AESGCM(sender_key).decrypt(bytes(6) + packet[18:24], packet[44:], packet[:44] + mark)
    ports = packet[2:4] + packet[:2] if text[0] in UPSTREAM_TYPES else packet[:4]
    return ports + text[:2] + bytes(2) + packet[8:14] + text[2:]
