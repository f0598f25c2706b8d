"""A kubeconfig's settings, read and checked as kubectl does it. One that cannot be honoured is refused by name."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar
from urllib.parse import quote, urlsplit

import yaml
from pydantic import (
    AfterValidator,
    Base64Bytes,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic.alias_generators import to_camel

from extender.documents import InputError, read_documents


def _beside_its_kubeconfig(path: str | Path, info: ValidationInfo) -> Path:
    assert info.context is not None
    return Path(info.context["folder"], path)


def _locate_command(command: str, info: ValidationInfo) -> str:
    return str(_beside_its_kubeconfig(command, info)) if os.sep in command else command


_File = Annotated[Path, AfterValidator(_beside_its_kubeconfig)]


class _Settings(BaseModel):
    """As in kubectl, an unknown key is ignored, and an empty value is no value."""

    model_config = ConfigDict(
        alias_generator=lambda name: name.replace("_", "-"), coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_empty(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {key: value for key, value in given.items() if value not in (None, "")}

    def _refuse_pairs(self, *pairs: tuple[str, str]) -> None:
        for pair in pairs:
            if all(getattr(self, name.replace("-", "_")) for name in pair):
                raise ValueError(f"{pair[0]} and {pair[1]} cannot both be set")


_Model = TypeVar("_Model", bound=_Settings)


class _Named(_Settings):
    name: str
    value: str = ""  # of a variable
    extension: Any = None


class ClusterEntry(_Settings):
    server: str = ""
    certificate_authority: _File | None = None
    certificate_authority_data: Base64Bytes = b""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    disable_compression: bool = False  # only told to a plugin: Gangway never asks for compression
    extensions: list[_Named] = []

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.server:
            raise ValueError("has no server")
        if "@" in urlsplit(self.server).netloc:
            raise ValueError("server must hold no credentials; give the user a username and password")
        if not self.server.lower().startswith(("https://", "http://")):
            raise ValueError("server must start with https:// or http://")
        self._refuse_pairs(
            ("certificate-authority", "certificate-authority-data"),
            ("insecure-skip-tls-verify", "certificate-authority"),
            ("insecure-skip-tls-verify", "certificate-authority-data"),
        )
        return self


class ExecPlugin(_Settings):
    model_config = ConfigDict(alias_generator=to_camel)

    api_version: str
    command: Annotated[str, AfterValidator(_locate_command)]
    args: list[str] = []
    env: list[_Named] = []
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = "IfAvailable"


class AuthProvider(_Settings):
    name: str
    config: Any = None  # not copied: renewed tokens are written into it, and so back to the file

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.name != "oidc":
            raise ValueError(f"{self.name} is not supported, nor is it by kubectl; use an exec plugin")
        return self


class User(_Settings):
    client_certificate: _File | None = None
    client_certificate_data: Base64Bytes = b""
    client_key: _File | None = None
    client_key_data: Base64Bytes = b""
    token: str = ""
    token_file: _File | None = Field(None, alias="tokenFile")
    username: str = ""
    password: str = ""
    exec: ExecPlugin | None = None
    auth_provider: AuthProvider | None = None
    as_user: str = Field("", alias="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._refuse_pairs(
            ("client-certificate", "client-certificate-data"),
            ("client-key", "client-key-data"),
            ("exec", "auth-provider"),
        )
        if (self.token or self.token_file) and (self.username or self.password):
            raise ValueError("a token and a username or password cannot both be set")
        if (self.client_certificate or self.client_certificate_data) and not (self.client_key or self.client_key_data):
            raise ValueError("cannot use the certificate without client-key or client-key-data")
        if (self.as_uid or self.as_groups or self.as_user_extra) and not self.as_user:
            raise ValueError("as-uid, as-groups and as-user-extra need `as`, the user to act as")
        if not all(value.isprintable() for _, value in self.impersonation()):
            raise ValueError("as, as-uid, as-groups and as-user-extra must hold no control characters")
        return self

    def impersonation(self) -> list[tuple[str, str]]:
        """The headers with which the API server acts as someone else."""
        headers = [("User", self.as_user), ("Uid", self.as_uid)]
        headers = [header for header in headers if header[1]] + [("Group", group) for group in self.as_groups]
        for key, values in self.as_user_extra.items():
            headers += [(f"Extra-{quote(key, safe='')}", value) for value in values]
        return [(f"Impersonate-{name}", value) for name, value in headers]


class _Context(_Settings):
    cluster: str
    user: str = ""
    namespace: str = "default"


@dataclass(frozen=True)
class KubeconfigFile:
    path: Path
    content: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> Self:
        content: Any = next(iter(read_documents(path)), {})
        if not isinstance(content, dict):
            raise InputError(f"{path}: not a kubeconfig")
        for section in ("clusters", "contexts", "users"):
            names = [entry["name"] for entry in content.get(section) or []]
            if len(set(names)) < len(names):
                raise InputError(f"{path}: {section}: the name {max(names, key=names.count)} appears twice")
        return cls(path, content)

    def entries(self, section: str) -> dict[str, Any]:
        return {str(entry["name"]): entry.get(section) for entry in self.content.get(f"{section}s") or []}

    def save(self) -> None:
        self.path.write_text(yaml.safe_dump(self.content))


@dataclass(frozen=True)
class Connection:
    """Where to connect, and as whom."""

    cluster: ClusterEntry
    user: User
    namespace: str
    users_file: KubeconfigFile | None = None


def read_kubeconfig(paths: str, context: str | None) -> Connection:
    """Merges as kubectl does: the first file that sets a thing wins, the current context included."""
    named = dict.fromkeys(map(os.path.expanduser, paths.split(os.pathsep)))
    files = [KubeconfigFile.read(Path(path)) for path in named if os.path.exists(path)]
    if not files:
        raise InputError(f"no kubeconfig at {paths}; name one with --kubeconfig, or use --snapshot")
    names = dict.fromkeys(name for file in files for name in file.entries("context"))
    wanted = context or next(filter(None, (file.content.get("current-context") for file in files)), None)
    if wanted not in names:
        problem = f"no context named {wanted}" if wanted else "no current-context; pass --context"
        raise InputError(f"{paths}: {problem} (it has: {', '.join(names) or 'none'})")

    def settings(model: type[_Model], section: str, name: str) -> tuple[_Model, KubeconfigFile]:
        file = next((file for file in files if name in file.entries(section)), None)
        if file is None:
            raise InputError(f"{paths}: no {section} named {name}")
        if (given := file.entries(section)[name]) is None:
            raise InputError(f"{file.path}: {section} {name}: has no key {section}")
        try:
            return model.model_validate(given, context={"folder": file.path.absolute().parent}), file
        except ValidationError as error:
            first = error.errors()[0]  # without its input, which may be a secret
            where = filter(None, (str(file.path), f"{section} {name}", ".".join(map(str, first["loc"]))))
            raise InputError(f"{': '.join(where)}: {first['msg'].removeprefix('Value error, ')}") from None

    chosen, _ = settings(_Context, "context", wanted)
    cluster, _ = settings(ClusterEntry, "cluster", chosen.cluster)
    user, users_file = settings(User, "user", chosen.user) if chosen.user else (User(), None)
    return Connection(cluster, user, chosen.namespace, users_file)
