#include "cli/server/server.hpp"

#include <fmt/format.h>
#include <httplib.h>
#include <malloc.h>
#include <sys/resource.h>

#include <csignal>
#include <future>

#include "cli/api/api.hpp"
#include "cli/report/report.hpp"
#include "cli/server/running_requests.hpp"
#include "cli/server/web_guard.hpp"

namespace collcast::cli {
namespace {

constexpr int bad_request = 400;
constexpr int forbidden = 403;
constexpr int not_found = 404;
constexpr int too_large = 413;
constexpr int unavailable = 503;

/// Gives each connection a thread of its own, so that those which stall hold up no other.
class ThreadForEach : public httplib::TaskQueue {
  /// Later versions of the library let a queue decline.
  using Accepted = decltype(std::declval<TaskQueue>().enqueue({}));

 public:
  Accepted enqueue(std::function<void()> connection) override {
    std::erase_if(threads_, [](const std::future<void>& each) {
      return each.wait_for(std::chrono::seconds(0)) != std::future_status::timeout;
    });
    try {
      threads_.push_back(std::async(std::launch::async, connection));
    } catch (const std::system_error&) {
      // With no thread to be had, new clients wait in the system's queue meanwhile.
      connection();
    }
    return static_cast<Accepted>(true);
  }

  void shutdown() override { threads_.clear(); }

 private:
  std::vector<std::future<void>> threads_;
};

void send(httplib::Response& response, const Json& reply) {
  if (reply.is_object() && reply.contains("error") && response.status < bad_request)
    response.status = bad_request;
  response.set_content(to_text(reply, -1), "application/json");
}

void add_post_route(httplib::Server& server, const std::string& path, const std::string& route,
                    Context& context, RunningRequests& running) {
  server.Post(path, [route, &context, &running](const httplib::Request& request,
                                                httplib::Response& response,
                                                const httplib::ContentReader& read) {
    std::string body;
    // A chunked or compressed body has no length to check beforehand.
    const bool is_whole =
        !request.is_multipart_form_data() && read([&](const char* data, std::size_t size) {
          return body.append(data, size).size() <= max_request_bytes;
        });
    if (!is_whole) {
      response.status =
          body.size() > max_request_bytes || response.status == too_large ? too_large : bad_request;
      return;
    }
    Json reply;
    if (!running.run({request.remote_addr, request.remote_port},
                     [&] { reply = answer(body, route, context); })) {
      response.status = unavailable;
      reply = error_reply("the server is stopping; send the request again");
    }
    send(response, reply);
  });
}

void add_routes(httplib::Server& server, Context& context, const WebGuard& guard,
                RunningRequests& running) {
  const auto get = [&](const std::string& path, std::function<Json()> reply) {
    server.Get(path,
               [reply = std::move(reply)](const httplib::Request&, httplib::Response& response) {
                 send(response, reply());
               });
  };
  for (const auto& entry : api_commands()) {
    const std::string name = entry.first;
    add_post_route(server, "/v1/" + name, name, context, running);
    if (std::ranges::none_of(entry.second->flags, &Flag::is_required))
      get("/v1/" + name, [name, &context] { return answer("{}", name, context); });
  }
  add_post_route(server, "/v1/batch", "", context, running);
  get("(/v1)?/health", [] { return Json{{"status", "ok"}, {"version", api_version}}; });
  get("(/v1)?/openapi\\.json", openapi_document);
  get("/v1/schema\\.json", api_schema);
  server.Get("/", [&guard](const httplib::Request&, httplib::Response& response) {
    response.set_content(guard.with_scripts_allowed(report_page(nullptr)),
                         "text/html; charset=utf-8");
  });

  server.set_default_headers(guard.headers());
  server.set_pre_routing_handler(
      [&guard](const httplib::Request& request, httplib::Response& response) {
        if (const auto objection = guard.objection_to(request)) {
          response.status = forbidden;
          // Its body is not read, and would otherwise be taken for a request of its own.
          response.set_header("Connection", "close");
          const std::string text = to_text(error_reply(*objection), -1);
          response.set_content_provider(text.size(), "application/json",
                                        [text](std::size_t, std::size_t, httplib::DataSink& sink) {
                                          sink.write(text.data(), text.size());
                                          return false;
                                        });
          return httplib::Server::HandlerResponse::Handled;
        }
        // A body that is only somewhat too large is read and dropped, so that its sender sees the
        // refusal.
        const double length = to_number(request.get_header_value("Content-Length")).value_or(0);
        if (length <= 16.0 * max_request_bytes) return httplib::Server::HandlerResponse::Unhandled;
        response.status = too_large;
        return httplib::Server::HandlerResponse::Handled;
      });
  server.set_error_handler([](const httplib::Request&, httplib::Response& response) {
    if (!response.body.empty() || response.status == forbidden) return;
    send(response,
         error_reply(response.status == too_large
                         ? "the body is above the limit of " + format_bytes(max_request_bytes)
                     : response.status == not_found ? "there is no such route; see /v1/openapi.json"
                                                    : "the request is not HTTP with a JSON body"));
  });
}

}  // namespace

void serve(const ServerOptions& options, Context& context) {
  using namespace std::chrono_literals;
  const std::string& host = options.host;
  const int port = options.port;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::min<rlim_t>(most_open_files, files.rlim_max);
  setrlimit(RLIMIT_NOFILE, &files);
  // One arena for each thread would let memory creep up with the number of connections.
  mallopt(M_ARENA_MAX, 4);  // NOLINT(concurrency-mt-unsafe): no other thread has started.
  sigset_t stops{};
  sigemptyset(&stops);
  sigaddset(&stops, SIGTERM);
  sigaddset(&stops, SIGINT);
  pthread_sigmask(SIG_BLOCK, &stops, nullptr);

  const WebGuard guard(options);
  RunningRequests running;
  httplib::Server server;
  int listener = -1;
  server.new_task_queue = [] { return std::make_unique<ThreadForEach>().release(); };
  // The library's default would let a second server share the port in silence.
  server.set_socket_options([&](int socket) {
    const int yes = 1;
    setsockopt(listener = socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  server.set_tcp_nodelay(true)
      .set_payload_max_length(max_request_bytes)
      .set_keep_alive_max_count(1000)
      .set_keep_alive_timeout(2);
  add_routes(server, context, guard, running);
  const int bound = port == 0                         ? server.bind_to_any_port(host)
                    : server.bind_to_port(host, port) ? port
                                                      : -1;
  if (bound < 0)
    throw Error(fmt::format("cannot listen on {}:{}; is the port in use?", host, port));
  listen(listener, SOMAXCONN);

  const std::future<bool> serving =
      std::async(std::launch::async, [&] { return server.listen_after_bind(); });
  while (!server.is_running()) std::this_thread::yield();
  fmt::print(stderr, "listening on http://{}:{}\n", host, bound);
  constexpr timespec between_looks{.tv_nsec = std::chrono::nanoseconds(100ms).count()};
  while (sigtimedwait(&stops, nullptr, &between_looks) < 0) running.stop_abandoned();
  server.stop();
  serving.wait_for(1s);
  running.stop_all();
  // A connection that stalls is not waited for.
  serving.wait_for(500ms);
  std::_Exit(0);
}

}  // namespace collcast::cli
