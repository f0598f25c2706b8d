"""What a kubelet says has gone wrong with a pod that it was given."""

from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from extender.objects.kinds import Raw

_LONGEST_MESSAGE = 300
_REJECTED = "Pod was rejected"
_OF_A_PULL = frozenset(("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"))
_OF_A_START = frozenset(("CreateContainerConfigError", "CreateContainerError", "RunContainerError"))


class Ailment(StrEnum):
    """Each follows "member x" in a sentence."""

    REJECTED = "was rejected by its kubelet"
    FAILED = "failed"
    CANNOT_PULL = "cannot pull its image"
    CANNOT_START = "cannot start a container"
    CRASHES = "keeps crashing"


class Trouble(NamedTuple):
    ailment: Ailment
    reason: str
    message: str = ""
    at: float = 0  # when it failed, if the kubelet says

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.reason, self.message)))

    @property
    def is_the_nodes(self) -> bool:
        """The node lacks what it has advertised. Other rejections, such as of a sysctl, are the pod's own doing."""
        return self.ailment is Ailment.REJECTED and self.reason.startswith(("UnexpectedAdmissionError", "OutOf"))

    @property
    def is_the_pods(self) -> bool:
        """It would have ended so on any node."""
        return self.reason in ("DeadlineExceeded", "OOMKilled")


def containers_of(status: Raw) -> list[Raw]:
    return [*(status.get("initContainerStatuses") or ()), *(status.get("containerStatuses") or ())]


def trouble_of(status: Raw) -> Trouble | None:
    if status.get("phase") == "Failed":
        return _failure(status)
    for container in containers_of(status):
        if waiting := (container.get("state") or {}).get("waiting"):
            reason, message = waiting.get("reason") or "", _cut(waiting)
            if reason in _OF_A_PULL:
                return Trouble(Ailment.CANNOT_PULL, reason, message)
            if reason in _OF_A_START:
                return Trouble(Ailment.CANNOT_START, reason, message)
            if reason == "CrashLoopBackOff":
                return Trouble(Ailment.CRASHES, reason)
    return None


def _failure(status: Raw) -> Trouble:
    reason, message = status.get("reason") or "", _cut(status)
    if message.startswith(_REJECTED) or reason.startswith(("UnexpectedAdmissionError", "OutOf")):
        return Trouble(Ailment.REJECTED, reason, message)
    ends = ((container.get("state") or {}).get("terminated") for container in containers_of(status))
    end: Raw = next((each for each in ends if each and each.get("exitCode")), {})
    at = datetime.fromisoformat(end["finishedAt"]).timestamp() if end.get("finishedAt") else 0
    if reason or not end:
        return Trouble(Ailment.FAILED, reason, message, at)
    return Trouble(Ailment.FAILED, end.get("reason") or "Error", f"exit code {end['exitCode']}", at)


def _cut(said: Raw) -> str:
    return str(said.get("message") or "")[:_LONGEST_MESSAGE]
