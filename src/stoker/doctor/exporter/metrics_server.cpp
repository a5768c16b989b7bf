#include "stoker/doctor/exporter/metrics_server.h"

#include <netdb.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <memory>

#include "stoker/base/clock.h"
#include "stoker/base/error.h"
#include "stoker/base/shortage.h"
#include "stoker/base/text.h"

namespace stoker::exporter {
namespace {

constexpr std::size_t kMostClients = 64;
constexpr std::size_t kMostRequestBytes = 16 << 10;
constexpr double kClientSeconds = 10;

std::pair<std::string, std::string> split_address(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  std::string host = colon == std::string::npos ? "127.0.0.1" : address.substr(0, colon);
  const std::string port = address.substr(colon + 1);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const bool is_number = !port.empty() && port.size() <= 5 && port.find_first_not_of("0123456789") == std::string::npos;
  if (!is_number || std::stoi(port) > 65535) {
    throw Error("cannot listen on \"{}\": expected ADDRESS:PORT, as in 127.0.0.1:9477", printable(address));
  }
  return {host.empty() ? "0.0.0.0" : host, port};
}

UniqueFd listen_on(const std::string& address) {
  const auto [host, port] = split_address(address);
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int failure = ::getaddrinfo(host.c_str(), port.c_str(), &hints, &found)) {
    throw Error("cannot listen on {}: {}", printable(address), ::gai_strerror(failure));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);
  int error_number = 0;
  for (const addrinfo* candidate = found; candidate != nullptr; candidate = candidate->ai_next) {
    UniqueFd socket(::socket(candidate->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    const int on = 1;
    if (socket && ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        ::bind(socket.get(), candidate->ai_addr, candidate->ai_addrlen) == 0 &&
        ::listen(socket.get(), SOMAXCONN) == 0) {
      return socket;
    }
    error_number = errno;
  }
  throw Error("cannot listen on {}: {}; choose another with --listen", printable(address),
              std::generic_category().message(error_number));
}

std::string response_to(std::string_view request, const std::function<std::string()>& metrics) {
  const bool is_head = request.starts_with("HEAD ");
  const auto respond = [&](std::string_view status, std::string_view body) {
    return fmt::format(
        "HTTP/1.1 {}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\nContent-Length: {}\r\n"
        "Allow: GET, HEAD\r\nConnection: close\r\n\r\n{}",
        status, body.size(), is_head ? "" : body);
  };
  if (request.size() > kMostRequestBytes) return respond("431 Request Header Fields Too Large", "");
  if (!is_head && !request.starts_with("GET ")) return respond("405 Method Not Allowed", "");
  std::string_view path = request.substr(request.find(' ') + 1);
  path = path.substr(0, path.find_first_of(" ?\r\n"));
  try {
    if (path == "/metrics") return respond("200 OK", metrics());
  } catch (const Shortage& shortage) {
    return respond("503 Service Unavailable", fmt::format("{}\n", shortage.what()));
  }
  return respond(path == "/" ? "200 OK" : "404 Not Found", "Stoker's metrics are at /metrics\n");
}

// Clients must not take the descriptors that sampling needs.
std::size_t most_clients() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<rlim_t>(limit.rlim_cur / 4, 1, kMostClients);
}

bool should_retry(ssize_t count) { return count < 0 && (errno == EAGAIN || errno == EINTR); }

}  // namespace

MetricsServer::MetricsServer(const std::string& address) : listener_(listen_on(address)) {}

std::string MetricsServer::url() const {
  sockaddr_storage storage{};
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = sizeof storage;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  ::getsockname(listener_.get(), address, &length);
  ::getnameinfo(address, length, host.data(), host.size(), port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  const bool is_ipv6 = storage.ss_family == AF_INET6;
  return fmt::format("http://{}{}{}:{}/metrics", is_ipv6 ? "[" : "", host.data(), is_ipv6 ? "]" : "", port.data());
}

void MetricsServer::serve_until(double deadline_seconds, const std::function<std::string()>& metrics) {
  do {
    std::vector<pollfd> waits;
    waits.reserve(clients_.size() + 1);
    for (const Client& client : clients_) {
      waits.push_back({client.socket.get(), client.response.empty() ? short{POLLIN} : short{POLLOUT}, 0});
    }
    waits.push_back({listener_.get(), POLLIN, 0});
    const double seconds = std::clamp(deadline_seconds - monotonic_seconds(), 0.0, kClientSeconds);
    ::poll(waits.data(), waits.size(), static_cast<int>(std::ceil(seconds * 1000)));

    for (std::size_t i = 0; i < clients_.size(); ++i) {
      if (waits[i].revents != 0) advance(clients_[i], metrics);
    }
    const double now = monotonic_seconds();
    std::erase_if(clients_, [&](const Client& client) { return !client.socket || now > client.deadline_seconds; });
    if (waits.back().revents != 0) accept_client();
  } while (monotonic_seconds() < deadline_seconds);
}

void MetricsServer::accept_client() {
  // A scrape takes a millisecond, so the oldest of a full house is not one.
  if (clients_.size() >= most_clients()) clients_.erase(clients_.begin());
  UniqueFd socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!socket) throw_if_shortage(errno);
  if (socket) clients_.push_back({std::move(socket), monotonic_seconds() + kClientSeconds});
}

void MetricsServer::advance(Client& client, const std::function<std::string()>& metrics) {
  if (client.response.empty()) {
    std::array<char, 4096> chunk;
    const ssize_t count = ::recv(client.socket.get(), chunk.data(), chunk.size(), 0);
    if (count <= 0) {
      if (!should_retry(count)) client.socket.reset();
      return;
    }
    std::string& request = client.request.append(chunk.data(), count);
    const bool is_whole = request.find("\r\n\r\n") != std::string::npos || request.find("\n\n") != std::string::npos;
    if (!is_whole && request.size() <= kMostRequestBytes) return;
    client.response = response_to(request, metrics);
  }
  const std::string_view rest = std::string_view(client.response).substr(client.sent_bytes);
  const ssize_t count = ::send(client.socket.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
  if (count > 0) client.sent_bytes += count;
  if (client.sent_bytes == client.response.size() || (count < 0 && !should_retry(count))) client.socket.reset();
}

}  // namespace stoker::exporter
