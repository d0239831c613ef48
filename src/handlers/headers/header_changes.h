#pragma once

#include "handlers/headers/header_rules.h"
#include "request/request.h"

// A rule matches every spelling of a field's name, such as X_User for X-User. Otherwise a client could forge
// a field that the operator sets.
namespace proxyd::headers {

// The added fields are valid as long as both the request's arena and `rules` are.
void apply_rules(const HeaderRules& rules, const request::Request& request, bool is_success,
                 http::Fields& fields);

// Drops the fields that the rules remove or set. It is used for interim responses, and for trailers, which
// some peers merge into the head.
void drop_removed_and_set_fields(const HeaderRules& rules, http::Fields& fields);
// Drops only the fields that the rules remove.
void drop_removed_fields(const HeaderRules& rules, http::Fields& fields);

// Removes the field under any spelling.
void remove_field(http::Fields& fields, std::string_view name);

}  // namespace proxyd::headers
