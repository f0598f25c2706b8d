"""The points at which a part can join the model. The scheduler's are named as in its framework."""

from extender.objects import kinds


class Part:
    def __init__(self, model):
        self.model, self.api = model, model.api

    def raw(self, pod):
        """The API server's object for a parsed pod or a write's target."""
        return self.api.get(kinds.PODS, pod.namespace, pod.name)

    def engine_started(self):
        """`model.engine` is new, and has been told nothing yet."""

    def observe(self, changes):
        """Each is a kind, an object, and whether it was deleted."""

    def due(self):
        """When `step` next has work."""

    def step(self):
        """Called when the engine and the scheduler have nothing to do. True if it did something."""

    def before_step(self):
        pass

    def at_rest(self):
        """The engine has seen and done everything."""

    def pre_filter(self, pod):
        """False ends the pod's scheduling cycle."""
        return True

    def post_filter(self, pod, by_extender):
        """No node was left for the pod."""

    def answered(self, pod, error):
        """Its bind call has ended."""

    def before_write(self, write):
        pass

    def after_write(self, write):
        pass
