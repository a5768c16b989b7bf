// `stoker check` reaches a verdict on any bytes as a PNG file, and gives a reason for all but a good one.

#include "stoker/loader/codec/judge.h"

#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using stoker::codec::Judgement;
  const Judgement judgement = stoker::codec::judge_png({data, size});
  if (judgement.reason.empty() != (judgement.verdict == Judgement::kGood)) std::abort();
  return 0;
}
