package tfstate

import (
	"maps"
	"slices"
)

// Changes returns one line for each address that differs.
func Changes(before, after State) []string {
	// An instance that is unchanged under a new address has moved.
	arrivals := map[fingerprint][]string{}
	for _, address := range slices.Sorted(maps.Keys(after.instances)) {
		if _, known := before.instances[address]; !known {
			content := after.instances[address]
			arrivals[content] = append(arrivals[content], address)
		}
	}
	var lines []string
	for _, address := range slices.Sorted(maps.Keys(before.instances)) {
		old := before.instances[address]
		now, kept := after.instances[address]
		if kept && now == old {
			continue
		}
		switch {
		case kept:
			lines = append(lines, "changed "+address)
		case len(arrivals[old]) > 0:
			lines = append(lines, "moved   "+address+" to "+arrivals[old][0])
			arrivals[old] = arrivals[old][1:]
		default:
			lines = append(lines, "removed "+address)
		}
	}
	for _, addresses := range arrivals {
		for _, address := range addresses {
			lines = append(lines, "added   "+address)
		}
	}
	slices.Sort(lines)
	return lines
}
