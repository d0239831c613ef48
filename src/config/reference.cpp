#include "config/load.h"
#include "config/schema.h"
#include "core/base/text.h"

namespace proxyd::config {
namespace {

constexpr std::string_view kIntroduction = R"(# Configuration

<!-- Generated from src/config/schema.cpp. To refresh it, run config_test with PROXYD_UPDATE_DOCS=1. -->

proxyd reads one YAML or JSON file: `/etc/proxyd/proxyd.yaml`, or the one named by `-c FILE`. `proxyd -t` checks it
without resolving, binding or writing anything. Only two keys are required:

```yaml
listeners: [":8080"]
routes:
  - backend: 127.0.0.1:8000
```

`--listen` and `--to` take the place of a file. Both repeat, and the `--to` addresses become the servers of one backend,
named `default`. `--files DIR` serves files, alone or before that backend.
`--workers`, `--io` and `--control` override the keys of the same names.

## Values

| Kind | How it is written |
| --- | --- |
| Duration | `250ms`, `10s`, `5m`, `24h`, `7d`, `1.5s`, `1m30s` or `10 seconds`. A bare number is seconds. |
| Size | Bytes, or with a unit. `KiB`, `MiB`, `GiB`, `TiB` and nginx's `k`, `m`, `g` count in 1024s; `KB`, `MB`, `GB`, `TB` in 1000s. |
| `off` | No limit, unless the key's row gives a value for it. `false` and `no` mean the same. |
| Address | `host:80`, `"[::1]:80"` or `unix:/path`. `:80` or `80` is every interface, IPv4 and IPv6, for a listener, and 127.0.0.1 for a server. |
| URL | `http://host:8000/` or `https://host/`, with no other path. The port defaults to 80 or 443. |
| Address list | IP addresses, CIDR ranges, `loopback` (which includes Unix peers) and `private` (RFC 1918, 100.64/10 and fc00::/7). |
| Path | A relative one starts at the config file's folder. A socket's full path has at most 107 bytes. |
| Text with variables | See [Routes](routes.md#variables). |
| PEM file | Checked by `-t`, at start and at each reload. A key must match its certificate, have no passphrase, and be strong enough for OpenSSL. A certificate that has expired, is not yet valid or expires within 14 days is a warning. |
| List | `[a, b]`, or `- a` lines. One bare value is a list of one. |

Units take either letter case, and may follow a space.

`${env:NAME}` in a value is replaced by that environment variable, which must be set. `${env:NAME:-default}` gives the
default where it is unset or empty. Inside `[...]` or `{...}`, put such a value in quotes. In a header value,
`redirect` or `rewrite`, its text is read for variables too, so a dollar sign in it must be `$$`. Mistakes and
warnings show such a value as it is written, never what the environment holds, and they mask a password in a URL. An
address or a path that is in use does appear in the logs and in `proxyctl status`.

Anchors, aliases and `<<` merges work. Top-level keys that start with `x-` are ignored, so anchors can live there:

```yaml
x-patient: &patient {response_timeout: 5m, retries: off}
listeners: ":${env:PORT:-8080}"
backends:
  reports: {<<: *patient, servers: [10.0.0.1:8000, 10.0.0.2:8000]}
routes:
  - backend: reports
```

## Mistakes

Unknown keys, repeated keys and indenting with tabs are mistakes. One run lists up to 50, though broken YAML syntax
hides those in keys and values until it is mended.

```
proxyd.yaml:3:3: clients: unknown key "header_timout"; did you mean "header_timeout"?
  3 |   header_timout: 5s
    |   ^
```

The file is one YAML document in a regular file of at most 16 MiB: UTF-8 or UTF-16, with any line ends. With each alias
counted as a copy, it may nest 64 deep and hold 1,000,000 keys and values and 32 MiB of text.

## Default paths

| Key | As root | Otherwise, the first that applies |
| --- | --- | --- |
| `control` | `/run/proxyd/control.sock` | `$XDG_RUNTIME_DIR/proxyd/control.sock`, `/tmp/proxyd-UID/control.sock` |
| `state_dir` | `/var/lib/proxyd` | `$XDG_STATE_HOME/proxyd`, `$HOME/.local/state/proxyd`, `/tmp/proxyd-UID/state` |

## Top-level keys

)";

void append_section(std::string& page, const Section& section, const std::string& prefix) {
  if (!section.shorthand.empty()) page += concat("A bare value stands for `", section.shorthand, "`.\n\n");
  page += "| Key | Value | Default | Meaning |\n| --- | --- | --- | --- |\n";
  for (const Key& key : section.keys) {
    if (key.is_listed_elsewhere) continue;
    page +=
        concat("| `", key.name, "` | ", key.shape.words, " | ", key.fallback.words, " | ", key.help, " |\n");
  }
  for (const Key& key : section.keys) {
    if (!key.shape.section || key.is_listed_elsewhere) continue;
    const std::string path = concat(prefix, key.name, key.shape.step);
    page += concat(prefix.empty() ? "\n## `" : "\n### `", path, "`\n\n");
    append_section(page, *key.shape.section, concat(path, '.'));
  }
}

}  // namespace

std::string reference_page() {
  std::string page(kIntroduction);
  append_section(page, schema(), {});
  return page;
}

}  // namespace proxyd::config
