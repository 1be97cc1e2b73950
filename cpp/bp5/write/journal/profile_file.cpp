#include "bp5/write/journal/profile_file.hpp"

#include <algorithm>

#include "bp5/base/error.hpp"

namespace bp5 {

void store_profiles(const Directory& directory, Team& team, const Profile& profile) {
  team.run({
      .activity = "storing the profile",
      .contribute =
          [&] {
            Bytes message;
            put<double>(message, profile.busy_seconds());
            append(message, bytes_of(profile.describe(team.rank())));
            return message;
          },
      .decide =
          [&](const Messages& ranks) {
            const auto busy = [](const Bytes& message) { return load<double>(message.data()); };
            std::string json = concat(R"({"bp5_profile": 1, "slowest_rank": )",
                                      std::ranges::max_element(ranks, {}, busy) - ranks.begin(),
                                      R"(, "ranks": [)");
            for (const Bytes& message : ranks) {
              json += &message == ranks.data() ? "\n" : ",\n";
              json += text_of(message).substr(sizeof(double));
            }
            json += "\n]}\n";
            const auto file = directory.open(kProfileFile, OpenMode::create);
            file->truncate(0);
            file->write(0, bytes_of(json));
            file->close();
            return Bytes();
          },
  });
}

}  // namespace bp5
