"""The PodSecurity plugin: the standard that a namespace's label enforces, in its latest version."""

from collections.abc import Iterator

from extender.fit.apiserver.amounts import containers_of
from extender.fit.apiserver.stored import Refused
from extender.objects.kinds import Raw
from extender.objects.reasons import some_of
from extender.workloads.security_fields import RESTRICTED_VOLUMES

_ENFORCE = "pod-security.kubernetes.io/enforce"
_APP_ARMOR = "container.apparmor.security.beta.kubernetes.io/"
_CAPABILITIES = (
    "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID SYS_CHROOT"
)
_IPV4_SYSCTLS = (
    "ip_local_port_range ip_local_reserved_ports ip_unprivileged_port_start ping_group_range tcp_fin_timeout "
    "tcp_keepalive_intvl tcp_keepalive_probes tcp_keepalive_time tcp_rmem tcp_syncookies tcp_wmem"
)
_SYSCTLS = {"kernel.shm_rmid_forced", *(f"net.ipv4.{name}" for name in _IPV4_SYSCTLS.split())}
_SELINUX_TYPES = ("", "container_t", "container_init_t", "container_kvm_t", "container_engine_t")


def check(pod: Raw, namespace: Raw) -> None:
    level = namespace["metadata"].get("labels", {}).get(_ENFORCE, "privileged")
    if level == "privileged":
        return
    if breaches := {*_of_baseline(pod), *(() if level == "baseline" else _of_restricted(pod["spec"]))}:
        text = f"namespace {namespace['metadata']['name']} enforces the {level} Pod Security Standard"
        remedy = "Change the pod to meet the standard, or use a namespace with a looser one."
        raise Refused(f"{text}, which forbids {some_of(breaches, 6)}", remedy)


def _of_baseline(pod: Raw) -> Iterator[str]:
    spec = pod["spec"]
    yield from (field for field in ("hostNetwork", "hostPID", "hostIPC") if spec.get(field))
    yield from ("hostPath volumes" for volume in spec.get("volumes", ()) if "hostPath" in volume)
    yield from ("host ports" for each in containers_of(spec) for port in each.get("ports", ()) if port.get("hostPort"))
    for key, profile in pod["metadata"].get("annotations", {}).items():
        if key.startswith(_APP_ARMOR) and profile == "unconfined":
            yield "an unconfined appArmorProfile"
    for context in (each.get("securityContext", {}) for each in (spec, *containers_of(spec))):
        if context.get("privileged") or context.get("windowsOptions", {}).get("hostProcess"):
            yield "privileged containers"
        if context.get("procMount", "Default") != "Default":
            yield "an unmasked /proc"
        linux = context.get("seLinuxOptions", {})
        if linux.get("user") or linux.get("role") or linux.get("type", "") not in _SELINUX_TYPES:
            yield "these seLinuxOptions"
        for field in ("appArmorProfile", "seccompProfile"):
            if context.get(field, {}).get("type") == "Unconfined":
                yield f"an unconfined {field}"
        added = set(context.get("capabilities", {}).get("add", ()))
        yield from (f"the capability {name}" for name in added.difference(_CAPABILITIES.split()))
        yield from (
            f"the sysctl {name}" for name in {each.get("name") for each in context.get("sysctls", ())} - _SYSCTLS
        )


def _of_restricted(spec: Raw) -> Iterator[str]:
    sources = {source for volume in spec.get("volumes", ()) for source in volume}
    yield from (f"{source} volumes" for source in sources.intersection(RESTRICTED_VOLUMES.split()))
    shared = spec.get("securityContext", {})
    for own in (each.get("securityContext", {}) for each in containers_of(spec)):
        if shared.get("runAsNonRoot") is False or not (shared | own).get("runAsNonRoot"):
            yield "containers without runAsNonRoot: true"
        if 0 in (shared.get("runAsUser"), own.get("runAsUser")):
            yield "runAsUser: 0"
        if spec.get("os", {}).get("name") == "windows":
            continue
        if own.get("allowPrivilegeEscalation") is not False:
            yield "containers without allowPrivilegeEscalation: false"
        if "seccompProfile" not in shared | own:
            yield "containers without a seccompProfile"
        capabilities = own.get("capabilities", {})
        if "ALL" not in capabilities.get("drop", ()):
            yield "containers that do not drop ALL capabilities"
        yield from (f"the capability {name}" for name in capabilities.get("add", ()) if name != "NET_BIND_SERVICE")
