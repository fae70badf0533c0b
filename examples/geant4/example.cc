// A multithreaded Geant4 application whose optical photons rayloupe simulates.
//
//   example GDML MACRO write DIRECTORY       writes each event's gensteps to DIRECTORY/NUMBER
//   example GDML MACRO send ADDRESS [KEYS]   sends them to `rayloupe serve`, and prints the hits
//   example EVENT                            prints the hits that `rayloupe simulate` wrote
#include <iostream>
#include <optional>

#include <FTFP_BERT.hh>
#include <G4Event.hh>
#include <G4GDMLParser.hh>
#include <G4OpticalPhysics.hh>
#include <G4ParticleGun.hh>
#include <G4RunManagerFactory.hh>
#include <G4UImanager.hh>
#include <G4UserEventAction.hh>
#include <G4UserSteppingAction.hh>
#include <G4VUserActionInitialization.hh>
#include <G4VUserDetectorConstruction.hh>
#include <G4VUserPrimaryGeneratorAction.hh>

#include <rayloupe.h>

struct Destination {
  bool is_server;
  std::string location;  // an output directory, or the server's address
  std::string key_directory;
};

std::string describe_hits(const std::vector<rayloupe::Hit>& hits) {
  std::string text = std::to_string(hits.size()) + " hits";
  if (hits.empty()) return text;
  auto first =
      std::min_element(hits.begin(), hits.end(), [](auto& a, auto& b) { return a.time < b.time; });
  return text + ", the first at " + std::to_string(first->time) + " ns in sensor " +
         std::to_string(first->sensor.index);
}

class SteppingAction : public G4UserSteppingAction {
  void UserSteppingAction(const G4Step* step) override { rayloupe::collect(*step); }
};

class EventAction : public G4UserEventAction {
 public:
  explicit EventAction(const Destination& destination) : output_directory_(destination.location) {
    if (destination.is_server) client_.emplace(destination.location, destination.key_directory);
  }

  void EndOfEventAction(const G4Event* event) override try {
    int event_number = event->GetEventID();
    std::vector<rayloupe::Genstep> gensteps = rayloupe::take();
    if (client_) {
      rayloupe::Reply reply = client_->simulate(gensteps, event_number);
      G4cout << "event " << event_number << ": " << describe_hits(reply.hits) << G4endl;
      if (auto first = reply.sensor_paths.begin(); first != reply.sensor_paths.end())
        G4cout << "sensor " << first->first << " is " << first->second << G4endl;
    } else {
      rayloupe::write_event(output_directory_ / std::to_string(event_number), gensteps);
    }
  } catch (const std::runtime_error& error) {
    G4Exception("EventAction::EndOfEventAction", "rayloupe", FatalException, error.what());
  }

 private:
  std::filesystem::path output_directory_;
  std::optional<rayloupe::Client> client_;
};

class PrimaryGenerator : public G4VUserPrimaryGeneratorAction {
  void GeneratePrimaries(G4Event* event) override { gun_.GeneratePrimaryVertex(event); }
  G4ParticleGun gun_;
};

class ActionInitialization : public G4VUserActionInitialization {
 public:
  explicit ActionInitialization(Destination destination) : destination_(std::move(destination)) {}

  void Build() const override {  // called once per worker thread
    SetUserAction(new PrimaryGenerator);
    SetUserAction(new SteppingAction);
    SetUserAction(new EventAction(destination_));
  }

 private:
  Destination destination_;
};

struct Detector : G4VUserDetectorConstruction {
  explicit Detector(const std::string& gdml) { parser.Read(gdml, false); }
  G4VPhysicalVolume* Construct() override { return parser.GetWorldVolume(); }
  G4GDMLParser parser;
};

int main(int argc, char** argv) try {
  std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() == 1) {
    std::cout << describe_hits(rayloupe::read_hits(arguments[0])) << "\n";
    return 0;
  }
  if (arguments.size() < 4 || (arguments[2] != "write" && arguments[2] != "send"))
    throw std::runtime_error(
        "usage: example GDML MACRO (write DIRECTORY | send ADDRESS [KEYS]), or example EVENT");
  arguments.resize(5);

  std::unique_ptr<G4RunManager> manager(G4RunManagerFactory::CreateRunManager());
  auto* physics = new FTFP_BERT(0);
  physics->RegisterPhysics(new G4OpticalPhysics);
  rayloupe::withhold_photons();
  manager->SetUserInitialization(new Detector(arguments[0]));
  rayloupe::configure_scintillation();  // the Detector has built the materials
  manager->SetUserInitialization(physics);
  manager->SetUserInitialization(
      new ActionInitialization({arguments[2] == "send", arguments[3], arguments[4]}));
  G4UImanager::GetUIpointer()->ExecuteMacroFile(arguments[1].c_str());
  return G4UImanager::GetUIpointer()->GetLastReturnCode() != 0;
} catch (const std::runtime_error& error) {
  std::cerr << error.what() << "\n";
  return 2;
}
