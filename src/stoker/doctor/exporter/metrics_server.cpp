#include "stoker/doctor/exporter/metrics_server.h"

#include <httplib.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <semaphore>
#include <utility>

#include "stoker/base/detached_thread.h"
#include "stoker/base/error.h"
#include "stoker/base/parse_number.h"
#include "stoker/base/shortage.h"
#include "stoker/base/text.h"

namespace stoker::exporter {
namespace {

constexpr int kMostClients = 64;
constexpr int kSilentSeconds = 2;
constexpr const char* kContentType = "text/plain; version=0.0.4; charset=utf-8";

std::pair<std::string, int> split_address(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  std::string host = colon == std::string::npos ? "127.0.0.1" : address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const auto port = parse_number<std::uint16_t>(std::string_view(address).substr(colon + 1));
  if (!port) throw Error("cannot listen on \"{}\": expected ADDRESS:PORT, as in 127.0.0.1:9477", printable(address));
  return {host.empty() ? "0.0.0.0" : host, *port};
}

// The library's pool keeps idle threads, and accepts clients without limit, which would take the descriptors that
// sampling needs. Here the rest wait in the kernel's backlog.
class ThreadForEachClient : public httplib::TaskQueue {
 public:
  using Accepted = decltype(std::declval<httplib::TaskQueue>().enqueue({}));  // void, or bool since 0.15

  Accepted enqueue(std::function<void()> serve) override {
    places_.acquire();
    const auto work = [this, serve = std::move(serve)] {
      serve();
      places_.release();
    };
    if (!start_detached_thread(work)) work();
    return static_cast<Accepted>(true);
  }

  void shutdown() override {}

 private:
  static std::ptrdiff_t most_clients() {
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    return static_cast<std::ptrdiff_t>(std::clamp<rlim_t>(limit.rlim_cur / 4, 1, kMostClients));
  }

  std::counting_semaphore<kMostClients> places_{most_clients()};
};

void add_routes(httplib::Server& server, std::function<std::string()> metrics) {
  using httplib::Request, httplib::Response;
  // Before routing, so that no request's body is read.
  server.set_pre_routing_handler([metrics = std::move(metrics)](const Request& request, Response& response) {
    const auto respond = [&](int status, const std::string& body) {
      response.status = status;
      response.set_content(body, kContentType);
      response.set_header("Allow", "GET, HEAD");
      return httplib::Server::HandlerResponse::Handled;
    };
    if (request.method != "GET" && request.method != "HEAD") return respond(405, "");
    if (request.path != "/metrics")
      return respond(request.path == "/" ? 200 : 404, "Stoker's metrics are at /metrics\n");
    try {
      return respond(200, metrics());
    } catch (const Shortage& shortage) {
      return respond(503, fmt::format("{}\n", shortage.what()));
    }
  });
}

}  // namespace

std::string serve_metrics(const std::string& address, std::function<std::string()> metrics) {
  const auto [host, wanted_port] = split_address(address);
  const auto server = std::make_shared<httplib::Server>();
  server->new_task_queue = [] { return std::make_unique<ThreadForEachClient>().release(); };
  server->set_keep_alive_max_count(1).set_keep_alive_timeout(kSilentSeconds).set_read_timeout(kSilentSeconds);
  // The default, SO_REUSEPORT, would let two exporters share a port unnoticed.
  int listener = -1;
  server->set_socket_options([&listener](int socket) {
    const int on = 1;
    ::setsockopt(listener = socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  add_routes(*server, std::move(metrics));

  errno = 0;
  const int port = wanted_port == 0 ? server->bind_to_any_port(host) : wanted_port;
  if (port < 0 || (wanted_port != 0 && !server->bind_to_port(host, port))) {
    throw_if_shortage(errno);
    const bool is_from_bind = errno == EADDRINUSE || errno == EADDRNOTAVAIL || errno == EACCES;
    throw Error("cannot listen on {}: {}; choose another with --listen", printable(address),
                is_from_bind ? std::generic_category().message(errno) : "no such address");
  }
  server->set_socket_options(nullptr);
  ::listen(listener, SOMAXCONN);  // The library's backlog is five, and a sixth client would wait for a second.
  if (!start_detached_thread([server] { server->listen_after_bind(); })) throw Shortage(ENOMEM);
  const bool is_ipv6 = host.find(':') != std::string::npos;
  return fmt::format("http://{}{}{}:{}/metrics", is_ipv6 ? "[" : "", printable(host), is_ipv6 ? "]" : "", port);
}

}  // namespace stoker::exporter
