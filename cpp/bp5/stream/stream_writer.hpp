#pragma once

#include "bp5/comm/team.hpp"
#include "bp5/stream/audience.hpp"
#include "bp5/write/blocks/step_stream.hpp"

namespace bp5 {

/// Collective. Makes the contact file at `path`, and waits for the first readers.
std::shared_ptr<StepStream> open_stream(const std::string& path, Team& team,
                                        const StreamOptions& options);

}  // namespace bp5
