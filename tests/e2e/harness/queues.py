"""For tests of slots and queues: clients on chosen workers, and the counts that all workers share."""
import itertools

from .backend import Gate
from .client import request
from .daemon import Mode
from .processes import descriptors
from .waiting import wait_until


def pool_config(servers, dispatch, workers=1, io="auto", route=(), **settings):
    """One backend, `app`, with `settings`. A server is an entry of `servers`, or has an `address`."""
    entries = [getattr(server, "address", server) for server in servers]
    return Mode(io, dispatch).config(None, {"servers": entries, **settings}, route, workers=workers)


def pool_status(daemon):
    [app] = (backend for backend in daemon.backends() if backend["name"] == "app")
    return app


def load_of(daemon):
    """Slots in use, and requests waiting."""
    app = pool_status(daemon)
    return app["in_use"], app["queue"]["depth"]


def wait_for_load(daemon, in_use, waiting):
    wait_until(lambda: load_of(daemon) == (in_use, waiting), f"{in_use} slots in use and {waiting} waiting")


def enqueue(daemon, client, target="/"):
    """Returns once the request is in the queue, so that the order of arrival is known."""
    in_use, waiting = load_of(daemon)
    client.send(request("GET", target))
    wait_for_load(daemon, in_use, waiting + 1)
    return client


def clients_by_worker(daemon, each, **options):
    """Maps each worker's pid to `each` idle clients. The daemon must be doing nothing else."""
    def sockets():
        return {(pid, name) for pid in clients for name in descriptors(pid) if name.startswith("socket:")}

    clients = {pid: [] for pid in daemon.worker_pids()}
    while min(map(len, clients.values())) < each:
        before, client = sockets(), daemon.connect(**options)
        [(pid, _)] = wait_until(lambda: sockets() - before, "a worker to accept")
        clients[pid].append(client)
    return {pid: own[:each] for pid, own in clients.items()}


def alternating_clients(daemon, count):
    """Returns clients such that consecutive ones are on different workers."""
    each = -(-count // daemon.config["workers"])
    return list(itertools.chain(*zip(*clients_by_worker(daemon, each).values())))[:count]


def targets(backend):
    return [seen.target for seen in backend.requests]


def is_shed(reply):
    return (reply.status, reply.proxy_error) == (503, "connection_limit_reached") and \
        int(reply["Retry-After"]) >= 1


def check_capacity(daemon, backend, slots, queue_size):
    """Shows from outside that every slot and every place in the queue is free, and that there are no more."""
    wait_for_load(daemon, 0, 0)
    backend.script = gate = Gate()
    clients = [daemon.connect().send(request()) for _ in range(slots + queue_size)]
    wait_for_load(daemon, slots, queue_size)
    wait_until(lambda: gate.held == slots, "every slot's request to arrive")
    assert is_shed(daemon.get())
    gate.open()
    assert [client.read_response().status for client in clients] == [200] * len(clients)
    assert gate.most_held == slots
