#pragma once

#include <functional>
#include <string>

namespace stoker::exporter {

// Answers GET /metrics with what `metrics` returns, on other threads and for as long as the process lives. If `metrics`
// throws Shortage, the scrape fails with its text.
//
// `address` is "HOST:PORT", "[IPV6]:PORT", ":PORT" for every interface, or "PORT" for loopback. Port 0 takes any free
// one. Returns the URL, as in "http://127.0.0.1:9477/metrics". Throws Error.
std::string serve_metrics(const std::string& address, std::function<std::string()> metrics);

}  // namespace stoker::exporter
