"""The headers that a server is sent, the certificates that it is checked by, and keeping keys out of text."""

import os
import re
import ssl
import sys
from collections.abc import Collection
from pathlib import Path

from clingate.core.errors import import_extra
from clingate.llm.interface import ModelError
from clingate.llm.spec import DEFAULT_KEY_VARIABLE, ModelSpec

_AZURE_KEY_VARIABLE = "AZURE_OPENAI_API_KEY"
# How a Microsoft Entra token starts. Azure takes one as a bearer token, and a key in its own header.
_TOKEN_START = "eyJ"
# Long runs of letters and digits, as a key has once it is hashed or encoded.
_KEY_LIKE = re.compile(r"(?=[A-Za-z+/]*\d)[A-Za-z\d+/]{24}")
_SHARED_RUN, _SHOWN_END, _LONGEST_MESSAGE = 6, 4, 300


def key_variable(spec: ModelSpec) -> str:
    """Name the environment variable that holds the server's key."""
    default = spec.key_variable == DEFAULT_KEY_VARIABLE
    return (
        _AZURE_KEY_VARIABLE
        if default and spec.is_azure and _value(_AZURE_KEY_VARIABLE)
        else spec.key_variable
    )


def secret_headers(spec: ModelSpec) -> dict[str, str]:
    """Read the key and the other headers from the environment. No value may be written anywhere."""
    headers = {}
    if key := _value(key_variable(spec)):
        own_header = spec.is_azure and not key.startswith(_TOKEN_START)
        headers = {"api-key": key} if own_header else {"authorization": f"Bearer {key}"}
    for header, variable in spec.header_variables.items():
        if not (value := _value(variable)):
            raise ModelError(f"The environment variable that is named for the header {header} is not set.")
        headers[header.lower()] = value
    return headers


def _value(variable: str) -> str:
    value = os.environ.get(variable, "").strip()
    if not (value.isascii() and value.isprintable()):
        raise ModelError(f"{variable} holds characters that no key has.")
    return value


def without_secrets(message: str, secrets: Collection[str]) -> str:
    """Shorten a message to one line, less each word that holds part of a secret or looks like one."""
    parts = [part.lower() for secret in secrets for part in secret.removeprefix("Bearer ").split()]
    # Servers mask a key's middle, and show its end.
    runs = {part[-_SHOWN_END:] for part in parts}
    runs |= {part[at : at + _SHARED_RUN] for part in parts for at in range(len(part) - _SHARED_RUN + 1)}

    def safe(word: str) -> str:
        suspect = "***" in word or _KEY_LIKE.search(word) or any(run in word.lower() for run in runs)
        return "[withheld]" if suspect else "".join(filter(str.isprintable, word))

    return " ".join(map(safe, message.split()[:_LONGEST_MESSAGE]))[:_LONGEST_MESSAGE]


def trusted_certificates(spec: ModelSpec) -> ssl.SSLContext:
    """Trust the authorities that the user names, or else those of the system and the public ones."""
    file, folder = os.environ.get("SSL_CERT_FILE") or None, os.environ.get("SSL_CERT_DIR") or None
    if spec.ca_file:
        file, folder = str(Path(spec.ca_file).expanduser()), None
    if file or folder:
        try:
            return ssl.create_default_context(cafile=file, capath=folder)
        except OSError as error:
            named = "`ca_file`" if spec.ca_file else "SSL_CERT_FILE"
            cause = "It holds no certificate in PEM" if isinstance(error, ssl.SSLError) else error.strerror
            raise ModelError(f"The file that {named} names cannot be used. {cause}.") from None
    # Python reads the system's store by itself, except for the keychain.
    keychain = import_extra("truststore", "openai") if sys.platform == "darwin" else None
    context = keychain.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if keychain else ssl.create_default_context()
    context.load_verify_locations(import_extra("certifi", "openai").where())
    return context
