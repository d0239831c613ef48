#pragma once

#include <cstdint>
#include <string_view>

namespace proxyd::ipc {

// Why a store would not sync a new job to disk, and therefore refuses jobs for a durable queue.
enum class SyncDefect : uint8_t { none, no_append_only_file, late_sync, no_sync_on_rewrite, first_file };

// Returns the cause and how to fix it, or an empty string for `none` or an unknown value.
constexpr std::string_view describe(SyncDefect defect) {
  switch (defect) {
    case SyncDefect::none: break;
    case SyncDefect::no_append_only_file:
      return "the server does not persist its data (appendonly no); set appendonly yes and appendfsync "
             "always, or give the queue durable: false";
    case SyncDefect::late_sync:
      return "the server answers before it syncs; set appendfsync always, or give the queue durable: false";
    case SyncDefect::no_sync_on_rewrite:
      return "the server does not sync while it saves or rewrites; set no-appendfsync-on-rewrite no, or give "
             "the queue durable: false";
    case SyncDefect::first_file:
      return "the server is still writing its first append-only file; wait for that, or give the queue "
             "durable: false";
  }
  return {};
}

}  // namespace proxyd::ipc
