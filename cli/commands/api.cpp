#include "cli/api/api.hpp"

#include <unistd.h>

#include <filesystem>
#include <iostream>

#include "cli/options/options.hpp"
#include "cli/output/json_line.hpp"
#include "cli/server/server.hpp"
#include "data/presets.hpp"

namespace collcast::cli {
namespace {

Flag machines_flag() {
  return {
      "machine", Flag::Type::inputs,
      "[NAME=]FILE: a machine that requests may name; by default as the file without its ending"};
}

void prepare_to_serve(const Field& options, Context& context) {
  // A request that runs out of memory is then refused, and the others go on.
  std::set_new_handler(nullptr);
  for (const Field& item : options.items_of("machine")) {
    const std::string text = item.text();
    const std::size_t equals = text.find('=');
    const std::string path = text.substr(equals + 1);
    context.name_machine(equals == std::string::npos ? std::filesystem::path(path).stem().string()
                                                     : text.substr(0, equals),
                         load_machine(path));
  }
}

/// Replies are flushed only before a read, which may wait, and not at the cost of a system call
/// each.
void answer_lines(Context& context) {
  std::ios::sync_with_stdio(false);
  std::string line;
  std::string reply;
  const auto answer_line = [&] {
    reply.clear();
    if (line.size() > max_request_bytes) {
      append_json_line(
          reply, error_reply("the line is above the limit of " + format_bytes(max_request_bytes)));
    } else if (const std::string_view request = trim(line); !request.empty()) {
      append_json_line(reply, answer(request, "", context));
    }
    std::cout << reply;
    line.clear();
  };
  std::vector<char> buffer(8 * kibibyte);
  while (std::cout.flush()) {
    const ssize_t length = read(STDIN_FILENO, buffer.data(), buffer.size());
    if (length < 0)
      throw Error("cannot read standard input: " + std::generic_category().message(errno));
    if (length == 0) return answer_line();
    for (std::string_view rest(buffer.data(), static_cast<std::size_t>(length)); !rest.empty();) {
      const std::size_t end = std::min(rest.find('\n'), rest.size());
      if (line.size() <= max_request_bytes) line += rest.substr(0, end);
      if (end < rest.size()) answer_line();
      rest.remove_prefix(std::min(end + 1, rest.size()));
    }
  }
}

Reply run_api(const Field& options, Context& /*context*/) {
  if (is_set(options, "schema"))
    return {.json = api_schema(), .document = to_text(api_schema()), .document_is_result = true};
  Context context(Context::Caller::pipe);
  prepare_to_serve(options, context);
  answer_lines(context);
  return {.is_printed = true};
}

Reply run_serve(const Field& options, Context& /*context*/) {
  Context context(Context::Caller::network);
  prepare_to_serve(options, context);
  ServerOptions server;
  options.read_text("host", server.host);
  if (const auto port = options.find("port"))
    server.port = static_cast<int>(port->integer(0, UINT16_MAX));
  if (const auto names = options.find("allow_host")) server.names = split(names->text(), ',');
  serve(server, context);
}

}  // namespace

Command api_command() {
  return {
      "api",
      "Answer JSON requests, one on each line of standard input",
      {R"(echo '{"machine": "hdr", "collective": "allreduce", "ranks": 64, "bytes": "1MiB"}' | collcast api)"},
      {machines_flag(),
       {"schema", Flag::Type::toggle, "Print the JSON Schema of requests and replies"}},
      run_api};
}

Command serve_command() {
  return {"serve",
          "Answer JSON requests over HTTP, and offer the report with controls",
          {"collcast serve --port 8080 --machine ours=machine.json"},
          {machines_flag(),
           {"port", Flag::Type::integer, "Default 8080; 0 takes a free one"},
           {"host", Flag::Type::text,
            "Address to listen on (default 127.0.0.1); there is no authentication"},
           {"allow_host", Flag::Type::text,
            "Further names by which clients reach this server, such as a proxy's, with commas"}},
          run_serve};
}

}  // namespace collcast::cli
