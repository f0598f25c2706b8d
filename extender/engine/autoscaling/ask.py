"""One attempt of a gang to get nodes, and the words for how it stands."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from extender.engine.autoscaling.orders import Order
from extender.gangs.verdict import AskForNodes
from extender.gangs.waiter import Waiter
from extender.objects.provisioning import Made, RequestState
from extender.objects.quantity import as_requests, format_requests, is_device, total
from extender.objects.reasons import Code, Reason, some_of
from extender.objects.remedies import ASK_FOR_LESS, any_of, by_administrator, waiting
from extender.objects.shapes import Demand, Placement

ASKS_AGAIN_AT = "asksAgainAt"


@dataclass(eq=False)
class Ask:
    demand: Demand
    digest: str
    began: float
    deadline: float
    fitted: int  # how many members had room at first
    orders: list[Order] = field(default_factory=list)  # with none, the pending pods do the asking
    domain: dict[str, str] = field(default_factory=dict)
    further_domains: bool = False
    answers: Sequence[Made] = ()
    ordered: bool = False
    fallback: str = ""  # why it has no request after all
    fitting: Sequence[Placement] = ()

    @property
    def refused(self) -> bool:
        return any(each.verdict is RequestState.REFUSED for each in self.answers)

    @property
    def quote(self) -> str:
        """The gravest answer."""
        order = (
            RequestState.FAILED,
            RequestState.REFUSED,
            RequestState.NONE,
            RequestState.ACCEPTED,
            RequestState.FOUND,
            RequestState.ORDERED,
        )
        return min(self.answers, key=lambda each: order.index(each.verdict)).quote if self.answers else ""

    @property
    def idle_devices(self) -> str:
        amounts = total((shape.requests, 1) for shape, _ in self.fitting)
        devices = as_requests({name: amount for name, amount in amounts.items() if is_device(name)})
        return format_requests(devices) if devices else ""

    def outcome(self) -> str:
        """At its deadline."""
        if self.refused:
            return f"the autoscaler refused the request: {self.quote}"
        came = "only a part of the nodes came" if len(self.fitting) > self.fitted else "no node came"
        idle = f", with {self.idle_devices} idle" * bool(self.idle_devices)
        came += f" ({self.fallback})" * bool(self.fallback)
        return f"{came}: {len(self.fitting)} of {sum(self.demand.values())} members have room{idle}"


@dataclass(slots=True)
class Asked:
    """What is remembered from one attempt to the next."""

    failures: int = 0
    resting_until: float = 0
    outcome: str = ""
    whole: bool = False  # the autoscaler found room for the shortfall, and the gang still did not fit
    refused_domains: set[str] = field(default_factory=set)


@dataclass(frozen=True, kw_only=True)
class AskAsAWhole(AskForNodes):
    """A gang's verdict. Without an `ask`, other gangs are asking first."""

    ask: Ask | None = None
    is_new: bool = False
    fitting: Sequence[Placement] = ()


def awaiting_nodes(waiter: Waiter, ask: Ask | None, cause: Reason) -> Reason:
    """Lone pods have no `ask`."""
    state, remedy = "", "Wait; if no node comes, read the autoscaler's log."
    evidence = {"autoscaler": "it is shown some of each kind of work, as far as they fit their quota together"}
    if ask:
        if ask.refused:
            state = ", which the autoscaler cannot add now"
            remedy = any_of(by_administrator("raise the node group's limit"), ASK_FOR_LESS, waiting())
        elif ask.fallback:
            state, remedy = f", and {ask.fallback}", "Run `gangway doctor`; meanwhile its pending pods ask for nodes."
        elif len(ask.fitting) > ask.fitted:
            state = ", of which only a part has come"
        evidence = {
            "provisioningRequest": some_of(order.key[1] for order in ask.orders),
            "atomic": "no: members need different node groups, and each has a request" * (len(ask.orders) > 1),
            "askedIn": ", ".join(f"{key}={value}" for key, value in ask.domain.items()),
            "autoscaler": ask.quote
            or ("no answer yet" if ask.orders else "it sees the pending members, and may add a part"),
            "idleDevices": ask.idle_devices,
        }
    text = f"{waiter} is waiting for nodes{state}: {cause.said_after(str(waiter))}"
    reason = Reason(Code.AWAITING_NODES, text, cause.evidence, remedy).caused_by(cause)
    return reason.noting(**{key: value for key, value in evidence.items() if value})
