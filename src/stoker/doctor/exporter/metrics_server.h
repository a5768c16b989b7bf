#pragma once

#include <functional>
#include <string>
#include <vector>

#include "stoker/base/unique_fd.h"

namespace stoker::exporter {

// Just enough HTTP for Prometheus: GET /metrics, one request a connection. It runs on the caller's thread, and bounds
// the number of clients, their time and their bytes, so that none can hold up the others or the sampling.
class MetricsServer {
 public:
  // `address` is "HOST:PORT", "[IPV6]:PORT", ":PORT" for every interface, or "PORT" for loopback. Port 0 takes any
  // free one. Throws Error.
  explicit MetricsServer(const std::string& address);

  // "http://127.0.0.1:9477/metrics"
  std::string url() const;

  // Answers requests until monotonic_seconds() reaches `deadline_seconds`.
  void serve_until(double deadline_seconds, const std::function<std::string()>& metrics);

 private:
  struct Client {
    UniqueFd socket;  // closed once it is done with
    double deadline_seconds = 0;
    std::string request;
    std::string response;
    std::size_t sent_bytes = 0;
  };

  void accept_client();
  static void advance(Client& client, const std::function<std::string()>& metrics);

  UniqueFd listener_;
  std::vector<Client> clients_;
};

}  // namespace stoker::exporter
