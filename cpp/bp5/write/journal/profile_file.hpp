#pragma once

#include "bp5/base/profile.hpp"
#include "bp5/comm/team.hpp"
#include "bp5/storage/directory.hpp"

namespace bp5 {

/// Collective. Gathers the ranks' profiles into the dataset's profiling.json.
void store_profiles(const Directory& directory, Team& team, const Profile& profile);

}  // namespace bp5
