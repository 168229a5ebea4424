// The two workloads on SimGrid's C++ API. Usage: race flat|hierarchical RACKS WORKERS DELAYS [--cfg=...]
#include <simgrid/s4u.hpp>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

namespace sg = simgrid::s4u;

constexpr double NIC = 10e9 / 8, MASTER_NIC = 40e9 / 8;
constexpr uint64_t MB = 1000000;

struct Rack {
  sg::Host* submaster;
  std::vector<sg::Host*> workers;
  size_t results = 0;
};

static void attach(sg::NetZone* zone, simgrid::kernel::routing::NetPoint* point,
                   simgrid::kernel::routing::NetPoint* gateway, const std::string& name, double rate) {
  auto* link = zone->create_split_duplex_link(name + ".link", rate)->seal();
  zone->add_route(point, nullptr, gateway, nullptr, {{link, sg::LinkInRoute::Direction::UP}}, true);
}

static sg::Host* add_host(sg::NetZone* zone, const std::string& name, double rate) {
  auto* host = zone->create_host(name, 1e9)->seal();
  attach(zone, host->get_netpoint(), nullptr, name, rate);
  return host;
}

static sg::NetZone* add_star(sg::NetZone* core, const std::string& name, double uplink) {
  auto* zone = sg::create_star_zone(name)->set_parent(core);
  attach(core, zone->get_netpoint(), zone->create_router(name + ".tor"), name, uplink);
  return zone;
}

using Clock = std::chrono::steady_clock;
static Clock::time_point set_up_at, run_at;

static double since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

// Prints the finish time, and the wall time with the platform's set-up and without.
// Leaves at once, so that tearing the actors down is not counted against SimGrid.
static void count_down(size_t& needed) {
  if (--needed) return;
  std::printf("%.17g %g %g\n", sg::Engine::get_clock(), since(set_up_at), since(run_at));
  std::fflush(stdout);
  std::_Exit(0);
}

int main(int argc, char** argv) {
  sg::Engine engine(&argc, argv);
  const bool flat = std::string(argv[1]) == "flat";
  const size_t size = std::stoul(argv[3]);
  std::vector<Rack> racks(std::stoul(argv[2]));
  std::vector<double> delays(racks.size() * size);
  std::ifstream(argv[4], std::ios::binary).read(reinterpret_cast<char*>(delays.data()), 8 * delays.size());

  set_up_at = Clock::now();
  auto* core = sg::create_star_zone("core");
  auto* head = add_star(core, "head", MASTER_NIC);
  auto* master = head->create_host("master", 1e9)->seal();
  head->add_route(master->get_netpoint(), nullptr, nullptr, nullptr, {}, true);
  head->seal();
  for (size_t r = 0; r < racks.size(); r++) {
    const auto name = "r" + std::to_string(r);
    auto* zone = add_star(core, name, NIC);
    racks[r].submaster = add_host(zone, name + ".sub", NIC);
    for (size_t w = 0; w < size; w++) racks[r].workers.push_back(add_host(zone, name + ".w" + std::to_string(w), NIC));
    zone->seal();
  }
  core->seal();

  run_at = Clock::now();
  size_t needed = flat ? delays.size() * 4 / 5 : racks.size() / 2;
  auto work = [&](size_t r, size_t w) {
    auto& rack = racks[r];
    if (!flat) sg::Comm::sendto(rack.submaster, rack.workers[w], MB);
    sg::this_actor::sleep_for(delays[r * size + w]);
    if (flat) {
      sg::Comm::sendto(rack.workers[w], master, 10 * MB);
      return count_down(needed);
    }
    if (rack.results >= size / 2) return;
    sg::Comm::sendto(rack.workers[w], rack.submaster, MB);
    if (++rack.results != size / 2) return;
    sg::Comm::sendto(rack.submaster, master, size / 2 * MB);
    count_down(needed);
  };
  for (size_t r = 0; r < racks.size(); r++)
    sg::Actor::create("submaster", racks[r].submaster, [&, r] {
      if (!flat) sg::Comm::sendto(master, racks[r].submaster, MB);
      for (size_t w = 0; w < size; w++) sg::Actor::create("worker", racks[r].workers[w], work, r, w);
    });
  engine.run();
  return 1;
}
