#include "cli/server.hpp"

#include <fmt/format.h>
#include <httplib.h>
#include <malloc.h>

#include <csignal>

#include "cli/api.hpp"
#include "cli/report.hpp"

namespace collcast::cli {
namespace {

/// A connection that is kept alive holds a thread.
constexpr std::size_t connection_threads = 64;
constexpr int bad_request = 400;
constexpr int not_found = 404;
constexpr int too_large = 413;

void send(httplib::Response& response, const Json& reply) {
  if (reply.is_object() && reply.contains("error") && response.status < bad_request)
    response.status = bad_request;
  response.set_content(to_text(reply, -1), "application/json");
}

void add_post_route(httplib::Server& server, const std::string& path, const std::string& route,
                    Context& context) {
  server.Post(path, [route, &context](const httplib::Request& request, httplib::Response& response,
                                      const httplib::ContentReader& read) {
    std::string body;
    // A chunked or compressed body has no length to check beforehand.
    const bool is_whole =
        !request.is_multipart_form_data() && read([&](const char* data, std::size_t size) {
          return body.append(data, size).size() <= max_request_bytes;
        });
    if (is_whole) return send(response, answer(body, route, context));
    response.status =
        body.size() > max_request_bytes || response.status == too_large ? too_large : bad_request;
  });
}

void add_routes(httplib::Server& server, Context& context) {
  const auto get = [&](const std::string& path, std::function<Json()> reply) {
    server.Get(path,
               [reply = std::move(reply)](const httplib::Request&, httplib::Response& response) {
                 send(response, reply());
               });
  };
  for (const auto& entry : api_commands()) {
    const std::string name = entry.first;
    add_post_route(server, "/v1/" + name, name, context);
    if (std::ranges::none_of(entry.second->flags, &Flag::is_required))
      get("/v1/" + name, [name, &context] { return answer("{}", name, context); });
  }
  add_post_route(server, "/v1/batch", "", context);
  get("(/v1)?/health", [] { return Json{{"status", "ok"}, {"version", api_version}}; });
  get("(/v1)?/openapi\\.json", openapi_document);
  get("/v1/schema\\.json", api_schema);
  server.Get("/", [](const httplib::Request&, httplib::Response& response) {
    response.set_content(report_page(nullptr), "text/html; charset=utf-8");
  });

  server.set_pre_routing_handler([](const httplib::Request& request, httplib::Response& response) {
    // A body that is only somewhat too large is read and dropped, so that its sender sees the
    // refusal.
    const double length = to_number(request.get_header_value("Content-Length")).value_or(0);
    if (length <= 16.0 * max_request_bytes) return httplib::Server::HandlerResponse::Unhandled;
    response.status = too_large;
    return httplib::Server::HandlerResponse::Handled;
  });
  server.set_error_handler([](const httplib::Request&, httplib::Response& response) {
    if (!response.body.empty()) return;
    send(response,
         error_reply(response.status == too_large
                         ? "the body is above the limit of " + format_bytes(max_request_bytes)
                     : response.status == not_found ? "there is no such route; see /v1/openapi.json"
                                                    : "the request is not HTTP with a JSON body"));
  });
}

}  // namespace

void serve(const std::string& host, int port, Context& context) {
  // One arena for each thread would let memory creep up with the number of connections.
  mallopt(M_ARENA_MAX, 4);  // NOLINT(concurrency-mt-unsafe): no other thread has started.
  sigset_t stops{};
  sigemptyset(&stops);
  sigaddset(&stops, SIGTERM);
  sigaddset(&stops, SIGINT);
  pthread_sigmask(SIG_BLOCK, &stops, nullptr);

  httplib::Server server;
  int listener = -1;
  server.new_task_queue = [] {
    return std::make_unique<httplib::ThreadPool>(connection_threads).release();
  };
  // The library's default would let a second server share the port in silence.
  server.set_socket_options([&](int socket) {
    const int yes = 1;
    setsockopt(listener = socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  server.set_tcp_nodelay(true)
      .set_payload_max_length(max_request_bytes)
      .set_keep_alive_max_count(1000)
      .set_keep_alive_timeout(2);
  add_routes(server, context);
  const int bound = port == 0                         ? server.bind_to_any_port(host)
                    : server.bind_to_port(host, port) ? port
                                                      : -1;
  if (bound < 0)
    throw Error(fmt::format("cannot listen on {}:{}; is the port in use?", host, port));
  listen(listener, SOMAXCONN);

  const std::jthread serving([&] { server.listen_after_bind(); });
  while (!server.is_running()) std::this_thread::yield();
  fmt::print(stderr, "listening on http://{}:{}\n", host, bound);
  int signal = 0;
  sigwait(&stops, &signal);
  server.stop();
}

}  // namespace collcast::cli
