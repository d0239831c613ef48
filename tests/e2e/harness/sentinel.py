"""A real Redis primary with replicas and Sentinels, on loopback."""
import urllib.parse

from .redis import Redis, RedisError
from .waiting import wait_until

NAME = "main"


def _fields(pairs):
    return dict(zip(pairs[::2], pairs[1::2]))


class Sentinel(Redis):
    def __init__(self, folder, number, **options):
        super().__init__(folder, appendonly="no", **options)
        self.id = f"{number:040}"
        self._file = folder / "sentinel.conf"
        self._arguments = [self._file, "--sentinel"]

    def watch(self, primary, others):
        """It takes a server for down only after a minute, so a busy machine causes no failover."""
        lines = [f"myid {self.id}", f"monitor {NAME} 127.0.0.1 {primary.port} 1",
                 f"down-after-milliseconds {NAME} 60000",
                 *([f'auth-pass {NAME} "{primary.password}"'] if primary.password else []),
                 *(f"known-sentinel {NAME} 127.0.0.1 {other.port} {other.id}" for other in others)]
        self._file.write_text("".join(f"sentinel {line}\n" for line in lines))
        self.start()

    def linked_replicas(self):
        return sum(_fields(replica).get("master-link-status") == "ok"
                   for replica in self.ask("SENTINEL", "REPLICAS", NAME))


class SentinelSet:
    """The last of `sentinels` leads each failover, so the first hears of it late."""

    def __init__(self, folder, replicas=1, sentinels=1, password=None, sentinel_password=None, tls=None):
        def subfolder(name):
            (folder / name).mkdir()
            return folder / name

        self.servers = [Redis(subfolder(f"redis-{number}"), password, tls=tls, masterauth=password or "",
                              repl_diskless_sync_delay=0) for number in range(1 + replicas)]
        self.sentinels = [Sentinel(subfolder(f"sentinel-{n}"), n, password=sentinel_password, tls=tls)
                          for n in range(sentinels)]

    def start(self):
        primary, *replicas = [server.start() for server in self.servers]
        for replica in replicas:
            replica.ask("REPLICAOF", "127.0.0.1", primary.port)
        wait_until(lambda: all(map(self._has_synced, replicas)), "the replicas to sync")
        # A primary streams nothing to a replica until its first acknowledgement.
        wait_until(lambda: len(primary.ask("ROLE")[2]) == len(replicas), "the replicas to be online")
        for sentinel in self.sentinels:
            sentinel.watch(primary, [other for other in self.sentinels if other is not sentinel])
        wait_until(lambda: all(sentinel.linked_replicas() == len(replicas) for sentinel in self.sentinels),
                   "the Sentinels to find the replicas")
        return self

    @staticmethod
    def _has_synced(replica):
        info = replica.ask("INFO")
        return all(line in info for line in ("master_link_status:up", "aof_rewrite_in_progress:0",
                                             "aof_rewrite_scheduled:0"))

    @property
    def url(self):
        """It has the password of Redis, and that of the Sentinels if it is another."""
        redis, sentinel = self.servers[0], self.sentinels[0]
        login = f":{urllib.parse.quote(redis.password, safe='')}@" if redis.password else ""
        hosts = ",".join(f"127.0.0.1:{each.port}" for each in self.sentinels)
        query = ("" if sentinel.password in (None, redis.password)
                 else f"?sentinel_password={urllib.parse.quote(sentinel.password, safe='')}")
        return f"redis{'s' if redis.tls else ''}+sentinel://{login}{hosts}/{NAME}{query}"

    @property
    def primary(self):
        _, port = self.sentinels[-1].ask("SENTINEL", "GET-MASTER-ADDR-BY-NAME", NAME)
        return next(server for server in self.servers if server.port == int(port))

    def fail_over(self):
        """Replaces a primary that stays up. Returns the new one."""
        old = self.primary

        def begin():
            try:
                return self.sentinels[-1].ask("SENTINEL", "FAILOVER", NAME)
            except RedisError:
                return False

        wait_until(begin, "a failover to begin")
        return self._successor_of(old)

    def lose_primary(self, how=Redis.kill):
        """Kills the primary, or pauses it, and lets the Sentinels notice. Returns the new one."""
        old = self.primary
        how(old)
        self.sentinels[-1].ask("SENTINEL", "SET", NAME, "down-after-milliseconds", 1000)
        return self._successor_of(old)

    def _successor_of(self, old):
        wait_until(lambda: self.primary is not old, "a new primary")
        self.sentinels[-1].ask("SENTINEL", "SET", NAME, "down-after-milliseconds", 60000)
        return self.primary

    def close(self):
        for server in self.sentinels + self.servers:
            server.close()
