// Offloads the optical photons of a Geant4 application to rayloupe. Requires C++17 and Geant4 11.2 or later.
// Define RAYLOUPE_WITH_ZEROMQ, and link to libzmq, for the Client. Units are mm, ns and nm.
// Errors are thrown as std::runtime_error.
#pragma once

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <G4Cerenkov.hh>
#include <G4EmProcessSubType.hh>
#include <G4Material.hh>
#include <G4OpticalParameters.hh>
#include <G4PhysicalConstants.hh>
#include <G4Poisson.hh>
#include <G4ProcessManager.hh>
#include <G4Scintillation.hh>
#include <G4Step.hh>
#include <G4SystemOfUnits.hh>
#include <Randomize.hh>

#ifdef RAYLOUPE_WITH_ZEROMQ
#include <zmq.h>
#endif

namespace rayloupe {

// One row of genstep.npy, and the same row of genstep_origin.npy.
struct Genstep {
  struct Cerenkov {
    float inverse_beta, shortest, longest, unused;
    float max_sin2, start_yield, end_yield, end_speed;
  };
  struct Scintillation {
    std::uint32_t scnt;      // the component's number, from 1, for Opticks
    float component_number;  // the same, for rayloupe
    std::uint32_t unused[2];
    float decay, rise, spare[2];
  };
  enum Kind : std::uint32_t { SCINTILLATION = 16, CERENKOV = 15 } kind;
  std::uint32_t track, material, photons;
  float position[3], time;
  float step[3], length;
  float unused, charge, weight, speed;
  union {
    Cerenkov cerenkov;
    Scintillation scintillation;
  };
  double origin[4];  // `position` and `time` in full precision; ignored where they no longer match
};

// One row of hit.npy, and the same rows of hit_sensor.npy and hit_time.npy.
struct Hit {
  struct Photon {
    float position[3], time;
    float direction[3], unused;
    float polarisation[3], wavelength;
    std::uint32_t flag, identity, index, flags;
  } photon;
  struct Sensor {
    std::uint32_t event;
    std::int32_t copy;
    std::int64_t placement;
    std::int64_t index;  // distinct for each sensor; -1 in an event of format 1
  } sensor;
  double time;  // `photon.time` in full precision
};

static_assert(offsetof(Genstep, origin) == 96 && sizeof(Hit::Photon) == 64 && sizeof(Hit::Sensor) == 24 &&
              sizeof(Hit) == 96);

namespace detail {

[[noreturn]] inline void throw_error(const std::string& reason) { throw std::runtime_error("rayloupe: " + reason); }

inline thread_local std::vector<Genstep> thread_gensteps;
inline bool use_particle_tables = false;  // set by configure_scintillation, before threads start

// Prefixes of the per-particle scintillation properties, in order of mass.
constexpr const char* PARTICLE_TYPES[] = {"ELECTRON", "PROTON", "DEUTERON", "TRITON", "ALPHA", "ION"};

inline Genstep create_genstep(const G4Step& step, Genstep::Kind kind, int photon_count) {
  const G4StepPoint& pre_point = *step.GetPreStepPoint();
  Genstep genstep{};
  genstep.kind = kind;
  genstep.track = step.GetTrack()->GetTrackID();
  genstep.material = pre_point.GetMaterial()->GetIndex();
  genstep.photons = photon_count;
  for (int axis = 0; axis < 3; axis++) {
    genstep.position[axis] = genstep.origin[axis] = pre_point.GetPosition()[axis];
    genstep.step[axis] = step.GetDeltaPosition()[axis];
  }
  genstep.time = genstep.origin[3] = pre_point.GetGlobalTime();
  genstep.length = step.GetStepLength();
  genstep.charge = step.GetTrack()->GetDefinition()->GetPDGCharge();
  genstep.weight = 1;
  genstep.speed = pre_point.GetVelocity();
  return genstep;
}

inline void collect_cerenkov(const G4Step& step, const G4Cerenkov& process) {
  const G4StepPoint& pre_point = *step.GetPreStepPoint();
  const G4StepPoint& post_point = *step.GetPostStepPoint();
  const G4Material* material = pre_point.GetMaterial();
  G4MaterialPropertyVector* rindex = material->GetMaterialPropertiesTable()->GetProperty(kRINDEX);
  // For a particle at rest or without charge, GetNumPhotons is stale: it refers to an earlier step.
  if (!rindex || process.GetNumPhotons() <= 0 || step.GetStepLength() == 0 || pre_point.GetCharge() == 0)
    return;
  Genstep genstep = create_genstep(step, Genstep::CERENKOV, process.GetNumPhotons());
  auto compute_yield = [&](const G4StepPoint& point) {
    return process.GetAverageNumberOfPhotons(genstep.charge, point.GetBeta(), material, rindex);
  };
  double beta = (pre_point.GetBeta() + post_point.GetBeta()) / 2;
  double max_cos = 1 / (beta * rindex->GetMaxValue());
  double hc = CLHEP::h_Planck * CLHEP::c_light / CLHEP::nm;
  Genstep::Cerenkov& cerenkov = genstep.cerenkov;
  cerenkov.inverse_beta = 1 / beta;
  cerenkov.shortest = hc / rindex->GetMaxEnergy();
  cerenkov.longest = hc / rindex->GetMinEnergy();
  cerenkov.max_sin2 = 1 - max_cos * max_cos;
  cerenkov.start_yield = compute_yield(pre_point);
  cerenkov.end_yield = compute_yield(post_point);
  cerenkov.end_speed = post_point.GetVelocity();
  if (std::max(cerenkov.start_yield, cerenkov.end_yield) > 0) thread_gensteps.push_back(genstep);
}

inline int get_yield_table_key(const G4ParticleDefinition& particle) {
  const G4String& name = particle.GetParticleName();
  if (name == "proton") return kPROTONSCINTILLATIONYIELD;
  if (name == "deuteron") return kDEUTERONSCINTILLATIONYIELD;
  if (name == "triton") return kTRITONSCINTILLATIONYIELD;
  if (name == "alpha") return kALPHASCINTILLATIONYIELD;
  bool is_ion = name == "neutron" || particle.GetParticleType() == "nucleus";
  return is_ion ? kIONSCINTILLATIONYIELD : kELECTRONSCINTILLATIONYIELD;
}

inline int sample_photon_count(double mean, double resolution_scale) {
  if (mean > 10) return int(G4RandGauss::shoot(mean, resolution_scale * std::sqrt(mean)) + 0.5);
  return mean > 0 ? int(G4Poisson(mean)) : 0;
}

// Gives each particle type that has no yield table the table and constants of the next lighter type.
inline void fill_missing_yield_tables(const G4Material& material, G4MaterialPropertiesTable& table) {
  std::string source_type, filled_types;
  for (std::string type : PARTICLE_TYPES) {
    if (table.GetProperty(type + "SCINTILLATIONYIELD")) {
      source_type = type;
    } else if (!source_type.empty()) {
      auto* curve = new G4MaterialPropertyVector(*table.GetProperty(source_type + "SCINTILLATIONYIELD"));
      table.AddProperty(type + "SCINTILLATIONYIELD", curve);
      for (std::string stem : {"SCINTILLATIONYIELD", "SCINTILLATIONTIMECONSTANT"})
        for (char number : {'1', '2', '3'})
          if (std::string key = stem + number; table.ConstPropertyExists(source_type + key))
            table.AddConstProperty(type + key, table.GetConstProperty(source_type + key));
      filled_types += " " + type + " uses " + source_type + "SCINTILLATIONYIELD.";
    }
  }
  if (!filled_types.empty())
    G4cerr << "rayloupe: material " << material.GetName() << " lacks yield tables:" << filled_types << G4endl;
}

inline int count_components(const G4MaterialPropertiesTable& table) {
  if (table.GetProperty(kSCINTILLATIONCOMPONENT3)) return 3;
  if (table.GetProperty(kSCINTILLATIONCOMPONENT2)) return 2;
  return table.GetProperty(kSCINTILLATIONCOMPONENT1) ? 1 : 0;
}

inline void collect_scintillation(const G4Step& step, G4Scintillation& process) {
  if (step.GetTotalEnergyDeposit() <= 0) return;
  G4MaterialPropertiesTable& table = *step.GetPreStepPoint()->GetMaterial()->GetMaterialPropertiesTable();
  int component_count = count_components(table);
  // G4Scintillation has one mode for all materials, so in its default mode the tables are sampled here.
  bool samples_table = use_particle_tables && !process.GetScintillationByParticleType() &&
                       table.GetProperty(get_yield_table_key(*step.GetTrack()->GetDefinition()));
  int total_count = process.GetNumPhotons();
  if (component_count == 0 || (total_count <= 0 && !samples_table)) return;
  double fractions[3] = {1, 0, 0};
  double decay_times[3] = {};
  if (samples_table || process.GetScintillationByParticleType()) {
    double mean = process.GetScintillationYieldByParticleType(*step.GetTrack(), step, fractions[0], fractions[1],
                                                              fractions[2], decay_times[0], decay_times[1],
                                                              decay_times[2]);
    if (samples_table) total_count = sample_photon_count(mean, table.GetConstProperty(kRESOLUTIONSCALE));
    if (total_count <= 0) return;
  } else {
    const int fraction_keys[] = {kSCINTILLATIONYIELD1, kSCINTILLATIONYIELD2, kSCINTILLATIONYIELD3};
    const int decay_keys[] = {kSCINTILLATIONTIMECONSTANT1, kSCINTILLATIONTIMECONSTANT2, kSCINTILLATIONTIMECONSTANT3};
    for (int i = 0; i < 3; i++) {
      if (table.ConstPropertyExists(fraction_keys[i])) fractions[i] = table.GetConstProperty(fraction_keys[i]);
      if (i < component_count) decay_times[i] = table.GetConstProperty(decay_keys[i]);
    }
  }
  const int rise_keys[] = {kSCINTILLATIONRISETIME1, kSCINTILLATIONRISETIME2, kSCINTILLATIONRISETIME3};
  constexpr double MIN_RISE_TIME = 1e-9;  // a rise time of 0 in a genstep selects the material's
  int remaining_count = total_count;
  for (int i = 0; i < component_count; i++) {
    // Only with three components does Geant4 round every component's count down.
    bool takes_remainder = component_count < 3 && i == component_count - 1;
    double fraction = fractions[i] / (fractions[0] + fractions[1] + fractions[2]);
    int photon_count = takes_remainder ? remaining_count : int(fraction * total_count);
    remaining_count -= photon_count;
    if (photon_count <= 0) continue;
    Genstep genstep = create_genstep(step, Genstep::SCINTILLATION, photon_count);
    genstep.speed = (genstep.speed + step.GetPostStepPoint()->GetVelocity()) / 2;
    double rise = process.GetFiniteRiseTime() ? table.GetConstProperty(rise_keys[i]) : 0;
    genstep.scintillation = {
        std::uint32_t(i + 1), float(i + 1), {}, float(decay_times[i]), float(std::max(rise, MIN_RISE_TIME)), {}};
    thread_gensteps.push_back(genstep);
  }
}

inline std::string read_file(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw_error(path.string() + ": cannot be read");
  std::string bytes(std::filesystem::file_size(path), '\0');
  if (!file.read(bytes.data(), bytes.size())) throw_error(path.string() + ": cannot be read");
  return bytes;
}

constexpr char NPY_MAGIC[] = {'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0};

// Returns the data, without the header, of a .npy file that rayloupe wrote.
inline std::string read_npy_data(const std::filesystem::path& path) {
  std::string bytes = read_file(path);
  std::size_t end = bytes.find("\n", sizeof NPY_MAGIC + 2);
  if (bytes.compare(0, sizeof NPY_MAGIC, NPY_MAGIC, sizeof NPY_MAGIC) != 0 || end == std::string::npos)
    throw_error(path.string() + ": not a .npy file");
  return bytes.erase(0, end + 1);
}

// Returns the bytes of a .npy file. `row_shape` is the shape after the first axis, such as "6, 4".
inline std::string pack_npy(const char* dtype, std::size_t count, const char* row_shape, const std::string& rows) {
  std::string header = std::string("{'descr': '") + dtype + "', 'fortran_order': False, 'shape': (" +
                       std::to_string(count) + ", " + row_shape + ")}";
  header.resize(117, ' ');  // so that the rows start at byte 128
  header += '\n';
  return std::string(NPY_MAGIC, sizeof NPY_MAGIC) + char(header.size()) + '\0' + header + rows;
}

inline bool write_file(const std::filesystem::path& path, const std::string& bytes) {
  std::ofstream file(path, std::ios::binary);
  file.write(bytes.data(), bytes.size());
  file.close();
  return bool(file);
}

inline std::string pack_gensteps(const std::vector<Genstep>& gensteps) {
  std::string bytes;
  for (const Genstep& genstep : gensteps)
    bytes.append(reinterpret_cast<const char*>(&genstep), offsetof(Genstep, origin));
  return bytes;
}

inline std::string pack_origins(const std::vector<Genstep>& gensteps) {
  std::string bytes;
  for (const Genstep& genstep : gensteps) {
    for (int i = 0; i < 4; i++) {
      float rounded = i < 3 ? genstep.position[i] : genstep.time;
      double value = float(genstep.origin[i]) == rounded ? genstep.origin[i] : rounded;
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    }
  }
  return bytes;
}

// Events of format 1 have no `times`, and a `sensor_size` that leaves out the index.
inline std::vector<Hit> unpack_hits(std::size_t count, const char* photons, const char* sensors,
                                    std::size_t sensor_size, const char* times) {
  std::vector<Hit> hits(count);
  for (std::size_t i = 0; i < count; i++) {
    std::memcpy(&hits[i].photon, photons + i * sizeof(Hit::Photon), sizeof(Hit::Photon));
    hits[i].sensor.index = -1;
    std::memcpy(&hits[i].sensor, sensors + i * sensor_size, sensor_size);
    hits[i].time = hits[i].photon.time;
    if (times) std::memcpy(&hits[i].time, times + i * sizeof(double), sizeof(double));
  }
  return hits;
}

// Returns the application's time profiles of WLS and WLS2: each is "delta" or "exponential".
inline std::array<std::string, 2> get_wls_time_profiles() {
  const G4OpticalParameters& parameters = *G4OpticalParameters::Instance();
  return {parameters.GetWLSTimeProfile(), parameters.GetWLS2TimeProfile()};
}

}  // namespace detail

// Makes Geant4 count optical photons without creating them. Call it after constructing
// G4OpticalPhysics, and before G4RunManager::Initialize.
inline void withhold_photons() {
  G4OpticalParameters::Instance()->SetCerenkovStackPhotons(false);
  G4OpticalParameters::Instance()->SetScintStackPhotons(false);
}

// Applies each material's BIRKSCONSTANT (mm/MeV) and its yield tables by particle type, also where
// other materials have only SCINTILLATIONYIELD. Call it after building the materials, and before
// the first run.
inline void configure_scintillation() {
  detail::use_particle_tables = true;
  for (G4Material* material : *G4Material::GetMaterialTable()) {
    G4MaterialPropertiesTable* table = material->GetMaterialPropertiesTable();
    if (!table) continue;
    if (table->ConstPropertyExists("BIRKSCONSTANT"))
      material->GetIonisation()->SetBirksConstant(table->GetConstProperty("BIRKSCONSTANT"));
    if (!table->ConstPropertyExists(kSCINTILLATIONYIELD) && table->GetProperty(kELECTRONSCINTILLATIONYIELD)) {
      detail::fill_missing_yield_tables(*material, *table);
      table->AddConstProperty("SCINTILLATIONYIELD", 0);  // G4Scintillation aborts without it
    }
  }
}

// Appends the gensteps of `step` to a thread-local buffer. Call it from UserSteppingAction.
inline void collect(const G4Step& step) {
  const G4Material* material = step.GetPreStepPoint()->GetMaterial();
  if (!material || !material->GetMaterialPropertiesTable()) return;
  const G4ProcessVector& processes = *step.GetTrack()->GetDefinition()->GetProcessManager()->GetPostStepProcessVector();
  for (int i = 0; i < int(processes.size()); i++) {
    G4VProcess* process = processes[i];  // null if it is inactivated
    int type = process && process->GetProcessType() == fElectromagnetic ? process->GetProcessSubType() : 0;
    if (type != fCerenkov && type != fScintillation) continue;
    if (auto* cerenkov = dynamic_cast<G4Cerenkov*>(process))
      detail::collect_cerenkov(step, *cerenkov);
    else if (auto* scintillation = dynamic_cast<G4Scintillation*>(process))
      detail::collect_scintillation(step, *scintillation);
    else
      detail::throw_error(process->GetProcessName() + " is neither a G4Cerenkov nor a G4Scintillation");
  }
}

// Returns and clears this thread's gensteps. Call it from EndOfEventAction.
inline std::vector<Genstep> take() { return std::exchange(detail::thread_gensteps, {}); }

// Writes genstep.npy, genstep_origin.npy and a summary.json with the WLS time profiles.
// The directory is created atomically, and never replaces an existing event.
inline void write_event(std::filesystem::path directory, const std::vector<Genstep>& gensteps) {
  namespace fs = std::filesystem;
  directory = fs::absolute(directory.has_filename() ? directory : directory.parent_path());
  std::random_device random_device;
  std::string suffix = std::to_string(random_device()) + std::to_string(random_device());
  fs::path staging_directory = directory.parent_path() / (".staging-" + suffix);
  fs::create_directories(staging_directory);
  auto [wls, wls2] = detail::get_wls_time_profiles();
  std::string summary = R"({"format": 2, "wls_delay": ")" + (wls == wls2 ? wls : wls + "," + wls2) + "\"}\n";
  std::size_t count = gensteps.size();
  bool is_written =
      detail::write_file(staging_directory / "summary.json", summary) &&
      detail::write_file(staging_directory / "genstep_origin.npy",
                         detail::pack_npy("<f8", count, "4", detail::pack_origins(gensteps))) &&
      detail::write_file(staging_directory / "genstep.npy",
                         detail::pack_npy("<f4", count, "6, 4", detail::pack_gensteps(gensteps)));
  std::error_code error = std::make_error_code(std::errc::io_error);
  if (is_written) fs::rename(staging_directory, directory, error);
  if (!error) return;
  fs::remove_all(staging_directory);
  detail::throw_error(directory.string() + ": cannot be written: " + error.message());
}

// Returns the hits in a directory that `rayloupe simulate` wrote.
inline std::vector<Hit> read_hits(const std::filesystem::path& directory) {
  std::string photons = detail::read_npy_data(directory / "hit.npy");
  std::string sensors = detail::read_npy_data(directory / "hit_sensor.npy");
  std::size_t count = photons.size() / sizeof(Hit::Photon);
  bool has_times = std::filesystem::exists(directory / "hit_time.npy");
  std::string times = has_times ? detail::read_npy_data(directory / "hit_time.npy") : "";
  bool has_indices = sensors.size() == count * sizeof(Hit::Sensor);
  std::size_t sensor_size = has_indices ? sizeof(Hit::Sensor) : offsetof(Hit::Sensor, index);
  if (photons.size() != count * sizeof(Hit::Photon) || sensors.size() != count * sensor_size ||
      (has_times && times.size() != count * sizeof(double)))
    detail::throw_error(directory.string() + ": hit.npy, hit_sensor.npy and hit_time.npy do not match");
  return detail::unpack_hits(count, photons.data(), sensors.data(), sensor_size, has_times ? times.data() : nullptr);
}

#ifdef RAYLOUPE_WITH_ZEROMQ

struct Reply {
  struct Fates {
    std::uint64_t absorbed, surface_absorbed, detected, missed, capped, lost, outside, invalid;
  } fates;
  std::vector<Hit> hits;
  std::map<std::int64_t, std::string> sensor_paths;  // by `Hit::Sensor::index`, for the sensors that were hit
};

// A connection to `rayloupe serve` or `rayloupe view --listen`. It is not thread-safe: create one per thread.
class Client {
 public:
  // `keys` is a directory written by `rayloupe keys`. `timeout_ms` limits the wait for a connection.
  explicit Client(const std::string& address, const std::filesystem::path& keys = {}, int timeout_ms = 10000)
      : address_(address) {
    set_option(ZMQ_LINGER, 0);
    set_option(ZMQ_IMMEDIATE, 1);
    set_option(ZMQ_TCP_KEEPALIVE, 1);
    set_option(ZMQ_SNDTIMEO, timeout_ms);
    set_option(ZMQ_IPV6, address.find('[') == std::string::npos ? 0 : 1);
    if (!keys.empty()) {
      set_key(ZMQ_CURVE_SERVERKEY, keys / "server.public");
      set_key(ZMQ_CURVE_PUBLICKEY, keys / "client.public");
      set_key(ZMQ_CURVE_SECRETKEY, keys / "client.secret");
    }
    check_result(zmq_socket_monitor(socket_.get(), "inproc://monitor", ZMQ_EVENT_DISCONNECTED));
    check_result(zmq_connect(monitor_.get(), "inproc://monitor"));
    check_result(zmq_connect(socket_.get(), address.c_str()));
  }

  ~Client() { zmq_socket_monitor(socket_.get(), nullptr, 0); }

  // Returns the result of one event, waiting while the server stays connected. `seed` and `event`
  // (the event number) determine the random numbers.
  Reply simulate(const std::vector<Genstep>& gensteps, std::uint32_t event, std::uint64_t seed = 0) {
    auto [wls, wls2] = detail::get_wls_time_profiles();
    std::uint32_t flags = HAS_ORIGINS | SENSOR_PATHS | HAS_WLS_DELAY | (wls == "delta" ? WLS_DELTA : 0) |
                          (wls2 == "delta" ? WLS2_DELTA : 0);
    Header header{{'R', 'L', 'P', 'E'}, VERSION, GENSTEPS, seed, event, flags, gensteps.size()};
    std::string request(reinterpret_cast<const char*>(&header), sizeof header);
    request.append(detail::pack_gensteps(gensteps)).append(detail::pack_origins(gensteps));
    if (request.size() > MAX_REQUEST_BYTES) throw_error("a request must be under 256 MiB");
    // Discard the disconnection events of an earlier server.
    while (zmq_recv(monitor_.get(), nullptr, 0, ZMQ_DONTWAIT) >= 0) {}
    if (retry_on_interrupt([&] { return zmq_send(socket_.get(), request.data(), request.size(), 0); }) < 0)
      throw_error("no server answered, or its keys do not match");
    return unpack_reply(receive_reply());
  }

 private:
  struct Header {
    char magic[4];
    std::uint16_t version, kind;
    std::uint64_t seed;
    std::uint32_t event, flags;
    std::uint64_t count;
  };
  static constexpr std::uint16_t VERSION = 2, GENSTEPS = 1, HITS = 3, REJECTION = 4;
  static constexpr std::uint32_t HAS_ORIGINS = 1, SENSOR_PATHS = 2, HAS_WLS_DELAY = 4, WLS_DELTA = 8, WLS2_DELTA = 16;
  static constexpr std::size_t MAX_REQUEST_BYTES = 256 << 20;
  static constexpr int LAST_REPLY_TIMEOUT_MS = 200;  // the disconnection event can arrive before the last reply
  using Handle = std::unique_ptr<void, int (*)(void*)>;

  [[noreturn]] void throw_error(const std::string& reason) const { detail::throw_error(address_ + ": " + reason); }

  int check_result(int result) const {
    if (result < 0) throw_error(zmq_strerror(zmq_errno()));
    return result;
  }

  template <class Call>
  static int retry_on_interrupt(Call call) {
    int result;
    while ((result = call()) < 0 && zmq_errno() == EINTR) {}
    return result;
  }

  void set_option(int option, int value) { check_result(zmq_setsockopt(socket_.get(), option, &value, sizeof value)); }

  void set_key(int option, const std::filesystem::path& path) {
    std::string key = detail::read_file(path);
    if (key.rfind("\xEF\xBB\xBF", 0) == 0) key.erase(0, 3);
    key.erase(key.find_last_not_of(" \r\n") + 1);
    if (key.size() != 40 || zmq_setsockopt(socket_.get(), option, key.c_str(), key.size() + 1) < 0)
      detail::throw_error(path.string() + ": a key must be 40 characters of Z85");
  }

  std::string receive_reply() {
    zmq_pollitem_t items[] = {{socket_.get(), 0, ZMQ_POLLIN, 0}, {monitor_.get(), 0, ZMQ_POLLIN, 0}};
    check_result(retry_on_interrupt([&] { return zmq_poll(items, 2, -1); }));
    if (!check_result(retry_on_interrupt([&] { return zmq_poll(items, 1, LAST_REPLY_TIMEOUT_MS); })))
      throw_error("the server disconnected");
    zmq_msg_t message;
    zmq_msg_init(&message);
    std::unique_ptr<zmq_msg_t, int (*)(zmq_msg_t*)> message_guard(&message, zmq_msg_close);
    check_result(retry_on_interrupt([&] { return zmq_msg_recv(&message, socket_.get(), 0); }));
    return std::string(static_cast<const char*>(zmq_msg_data(&message)), zmq_msg_size(&message));
  }

  Reply unpack_reply(const std::string& bytes) const {
    Header header{};
    Reply reply{};
    std::memcpy(&header, bytes.data(), std::min(bytes.size(), sizeof header));
    bool has_header = bytes.size() >= sizeof header && bytes.rfind("RLPE", 0) == 0;
    if (has_header && header.kind == REJECTION)
      throw_error("the server rejected the request: " + bytes.substr(sizeof header));
    std::size_t start = sizeof header + sizeof reply.fates;
    std::size_t offset = start + header.count * sizeof(Hit);
    if (!has_header || header.version != VERSION || header.kind != HITS || header.count > bytes.size() ||
        bytes.size() < offset)
      throw_error("the reply is malformed, or has an unsupported protocol version");
    std::memcpy(&reply.fates, bytes.data() + sizeof header, sizeof reply.fates);
    const char* photons = bytes.data() + start;
    const char* sensors = photons + header.count * sizeof(Hit::Photon);
    const char* times = sensors + header.count * sizeof(Hit::Sensor);
    reply.hits = detail::unpack_hits(header.count, photons, sensors, sizeof(Hit::Sensor), times);
    for (const Hit& hit : reply.hits) reply.sensor_paths.try_emplace(hit.sensor.index);
    for (auto& [index, path] : reply.sensor_paths) {
      std::size_t end = bytes.find('\0', offset);
      if (end == std::string::npos) throw_error("the reply lacks the path of sensor " + std::to_string(index));
      path = bytes.substr(offset, end - offset);
      offset = end + 1;
    }
    return reply;
  }

  std::string address_;
  Handle context_{zmq_ctx_new(), zmq_ctx_term};
  Handle monitor_{zmq_socket(context_.get(), ZMQ_PAIR), zmq_close};
  Handle socket_{zmq_socket(context_.get(), ZMQ_DEALER), zmq_close};
};

#endif

}  // namespace rayloupe
