package spec

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func bindLists(t *testing.T, args string) (Flags, []Key) {
	t.Helper()
	keys := []Key{{Name: "args", Type: List}, {Name: "groups", Type: List}, {Name: "host", Type: Text}}
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags := Schema{{Keys: keys}}.Bind(set)
	if err := set.Parse(strings.Fields(args)); err != nil {
		t.Fatal(err)
	}
	return flags, keys
}

func TestListFlags(t *testing.T) {
	for args, want := range map[string]string{
		`--groups=a,b`: `{"groups":"[\"a,b\"]"}`,
		`--groups=a --groups=["b",1] --groups=["c"]`: `{"groups":"[\"a\",\"b\",\"1\",\"c\"]"}`,
		`--groups=[] --groups=`:                      `{}`,
		`--args=get --args=-o --args=["json"]`:       `{"args":"[\"get\",\"-o\",\"json\"]"}`,
		`--groups=a --groups=[b]`:                    `groups must be a JSON list of strings, such as ["a", "b"]`,
		`--args=--token --args=made-up`:              `--args seems to hold a secret, and every user can see a command line`,
		`--args=["a"] --args=["b"]`:                  `{"args":"[\"a\",\"b\"]"}`,
		`--args=null`:                                `{}`,
		`--host=a --host=b`:                          `{"host":"b"}`,
	} {
		flags, _ := bindLists(t, args)
		s, err := flags.Spec()
		got := JSON(s)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", args, got, want)
		}
	}
}

func TestEmptyFlags(t *testing.T) {
	for args, want := range map[string]string{"--groups= --groups=a": "groups", "--host= --host=a": "", "--host=a --host=": "host"} {
		flags, keys := bindLists(t, args)
		got := flags.Empty(keys)
		if got != want {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}
}
