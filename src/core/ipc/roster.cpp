#include "core/ipc/roster.h"

namespace proxyd::ipc {

uint64_t Roster::sum(std::atomic<uint64_t> Seat::*figure) {
  uint64_t total = 0;
  for (const Seat& seat : used_seats()) total += seat.*figure;
  return total;
}

void seat_worker(Roster& roster, Owner owner, pid_t pid) {
  roster.seats[seat_of(owner)].pid = pid;
  roster.seats[seat_of(owner)].owner = owner;
  roster.seats_used = std::max(roster.seats_used.load(), seat_of(owner) + 1);
}

void unseat_worker(Roster& roster, Owner owner) {
  Seat& seat = roster.seats[seat_of(owner)];
  seat.owner = Owner::none;
  seat.pid = 0;
  seat.bell_rung = false;
  seat.evictions_asked = 0;
  seat.asked_for_light_client = false;
  seat.lock_steps = 0;
  seat.connections = 0;
  seat.spool_bytes = 0;
  seat.spool_bytes_awaited = 0;
  seat.spool_shortage = 0;
  seat.longest_waiting_since_ns = 0;
  ++roster.departures;
}

}  // namespace proxyd::ipc
