#pragma once

#include "handlers/headers/header_rules.h"
#include "request/request.h"

// A rule's name matches a field under any spelling, or a client could forge a field that the operator sets.
namespace proxyd::headers {

// The new values last as long as both the request's arena and `rules`.
void apply_rules(const HeaderRules& rules, const request::Request& request, bool is_success,
                 http::Fields& fields);

// Drops the fields that the rules remove or set. This is for trailers, which some peers merge into the head,
// and for interim heads.
void drop_removed_and_set_fields(const HeaderRules& rules, http::Fields& fields);
// Drops only the fields that the rules remove.
void drop_removed_fields(const HeaderRules& rules, http::Fields& fields);

}  // namespace proxyd::headers
