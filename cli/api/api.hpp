#pragma once

#include "cli/commands/command.hpp"

namespace collcast::cli {

constexpr int api_version = 1;
constexpr std::size_t max_request_bytes = 4 * mebibyte;
constexpr std::size_t max_batch_length = 1000;

/// Answers one request or a list of them, and never throws. A request that names no command is for
/// `route`; over HTTP the two must agree.
Json answer(std::string_view request, const std::string& route, Context& context);

/// The reply to one request, for a caller that takes a refusal as an exception.
Json run_request(const Field& request, const std::string& route, Context& context);

Json error_reply(const std::string& message, const std::string& field = "");

/// The JSON Schema of requests and replies.
Json api_schema();
Json openapi_document();

/// The commands of the API, with `sweep` as another name for `predict`.
const std::map<std::string, const Command*>& api_commands();

}  // namespace collcast::cli
