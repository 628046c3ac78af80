package apischema

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// A source is a "# Source:" comment, with which helm names the file that the following manifests come from.
type source struct {
	line int
	// chart is set if the file is in a crds/ folder, of that chart or of one of its subcharts.
	chart string
}

func sourcesIn(text string) (sources []source) {
	inCRDsFolder := regexp.MustCompile(`^# Source: ([^/]+)(/charts/[^/]+)*/crds/`)
	number := 0
	for line := range strings.Lines(text) {
		number++
		if !strings.HasPrefix(line, "# Source: ") {
			continue
		}
		s := source{line: number}
		if match := inCRDsFolder.FindStringSubmatch(line); match != nil {
			s.chart = match[1]
		}
		sources = append(sources, s)
	}
	return sources
}

// chartAt returns the chart from whose crds/ folder the manifest at a line comes, or "".
func chartAt(sources []source, line int) string {
	after, _ := slices.BinarySearchFunc(sources, line+1, func(s source, line int) int { return s.line - line })
	if after == 0 {
		return ""
	}
	return sources[after-1].chart
}

// InCRDsFolder reports whether any of the CRDs comes from a chart's crds/ folder.
func (crds CRDs) InCRDsFolder() bool {
	return slices.ContainsFunc(crds, func(crd CRD) bool { return crd.Chart != "" })
}

// Installable returns the CRDs that an apply can bring about, given the cluster's own. helm creates those in a
// crds/ folder only when it first installs the chart, so they are left out once one of them is installed.
// outdated names those of them that the cluster lacks, or has without some version or field.
func (crds CRDs) Installable(installed []json.RawMessage) (installable CRDs, outdated []string) {
	live := map[string]shape{}
	for _, raw := range installed {
		name, s := shapeOf(raw)
		live[name] = s
	}
	installedCharts := map[string]bool{}
	for _, crd := range crds {
		if _, ok := live[crd.Name]; ok && crd.Chart != "" {
			installedCharts[crd.Chart] = true
		}
	}
	for _, crd := range crds {
		if !installedCharts[crd.Chart] {
			installable = append(installable, crd)
		} else if _, named := shapeOf(crd.JSON); !live[crd.Name].covers(named) {
			outdated = append(outdated, crd.Name)
		}
	}
	return installable, outdated
}

// A shape has the names in a schema. That of a whole CRD has its served versions for properties.
type shape struct {
	Properties map[string]shape
	Items      *shape
}

func shapeOf(crd json.RawMessage) (name string, s shape) {
	var parsed struct {
		Metadata struct{ Name string }
		Spec     struct {
			Versions []struct {
				Name   string
				Served bool
				Schema struct{ OpenAPIV3Schema shape }
			}
		}
	}
	_ = json.Unmarshal(crd, &parsed) // a part that does not fit has no names to compare
	s.Properties = map[string]shape{}
	for _, version := range parsed.Spec.Versions {
		if version.Served {
			s.Properties[version.Name] = version.Schema.OpenAPIV3Schema
		}
	}
	return parsed.Metadata.Name, s
}

func (s shape) covers(other shape) bool {
	for name, property := range other.Properties {
		if own, ok := s.Properties[name]; !ok || !own.covers(property) {
			return false
		}
	}
	return other.Items == nil || s.Items != nil && s.Items.covers(*other.Items)
}
