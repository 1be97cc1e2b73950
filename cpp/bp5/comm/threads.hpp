#pragma once

#include <functional>
#include <memory>

#include "bp5/comm/comm.hpp"

namespace bp5 {

/// Runs `job` once for each entry of `nodes`, each on its own thread as one rank. When all have
/// ended, the lowest rank's exception is rethrown. Waiting for a rank that has ended throws.
void run_on_threads(const std::vector<u64>& nodes,
                    const std::function<void(const std::shared_ptr<Comm>&)>& job);

}  // namespace bp5
