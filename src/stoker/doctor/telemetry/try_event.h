#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// What a job tells `stoker try`. python/stoker/_probe/try_stops.py and _tune/trying/ write it.
namespace stoker::telemetry {

inline constexpr int kTryEventVersion = 1;

// A sentence of the report, by its id, and what fills it in.
struct TryNote {
  std::string id;
  std::string value;
  std::string detail;
  std::string chinese_detail;  // Where the detail is itself a clause.
};

struct TryLoader {
  std::string framework;
  std::string dataset;
  std::string place;
  int workers = 0;
  std::optional<int> batch_size;
  bool makes_batches = true;  // If it does not, its rates count whatever the dataset gives.
  int ranks = 1;
};

struct TryRow {
  std::vector<std::string> options;  // Of `stoker run`. None for the loader as it is.
  int workers = 0;
  std::vector<double> rates;  // One for each round.
  std::optional<double> rate;
  std::optional<double> spread_share;
  std::optional<std::int64_t> memory_bytes;
  std::string batches;  // "stock", "different", "unrepeatable" or "unchecked".
  std::string error;    // The exception's type.
};

struct TryTable {
  TryLoader loader;
  std::vector<TryRow> rows;  // The loader as it is comes first.
  int best = 0;
  std::vector<TryNote> reasons;  // Why nothing gains.
  std::vector<TryNote> notes;
};

struct TryEvent {
  int version = 0;
  // "started": the probe holds this process. "arrived": it is at the training loader, and will never leave.
  // "measuring", then "measured": the table so far. "stopped": it cannot go on, and has nothing to measure.
  std::string kind;
  std::optional<TryTable> table;
  std::vector<std::string> trying;
  TryNote stop;
};

}  // namespace stoker::telemetry
