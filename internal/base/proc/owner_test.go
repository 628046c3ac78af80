package proc

import (
	"os"
	"strings"
	"testing"
)

func TestFindTerraform(t *testing.T) {
	// Ancestors, nearest first. The one to be found is marked with *.
	for _, chain := range []string{
		"terraform-provi *terraform terragrunt bash",
		"sh terraform-provider-external_v2.4.0 *tofu.exe",
		"terraform-provi *renamed-engine terraform",
		"sh *terraform_1.9.8 make",
		"*terraform-bin node",
		"sh *terragrunt",
		"bash terraform-docs terraform-ls tmux",
		"",
	} {
		names := strings.Fields(chain)
		id, found := findTerraform(0, func(pid int) (info, error) {
			if pid >= len(names) {
				return info{}, os.ErrProcessDone
			}
			return info{ID: ID{PID: pid}, parent: pid + 1, name: strings.TrimPrefix(names[pid], "*")}, nil
		})
		if found != strings.Contains(chain, "*") || found && names[id.PID][0] != '*' {
			t.Errorf("%q: got ancestor %d, found %v", chain, id.PID, found)
		}
	}
}

func TestAReusedNumberIsAnotherProcess(t *testing.T) {
	self, ok := Self()
	earlier := ID{PID: self.PID, Started: self.Started - 1}
	if !ok || !self.Alive() || earlier.Alive() {
		t.Errorf("found %v, alive %v, earlier alive %v", ok, self.Alive(), earlier.Alive())
	}
}
