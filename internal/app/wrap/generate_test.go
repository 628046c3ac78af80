package wrap

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
)

// A generator writes kubeconfigs in the many ways that people and programs do.
type generator struct{ *rand.Rand }

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

const secret = "made-up-secret"

// kubeconfig returns a file with some plugins to wrap, some to leave, and secrets beside them.
func (g generator) kubeconfig() (text string, wrappable int) {
	wrappable = 1 + g.IntN(3)
	if g.IntN(3) == 0 {
		text = g.json(wrappable)
	} else {
		text = g.yaml(wrappable)
	}
	return pick(g, "", "", "\ufeff") + strings.ReplaceAll(text, "\n", pick(g, "\n", "\n", "\r\n")), wrappable
}

func (g generator) json(wrappable int) string {
	type object = map[string]any
	users := []object{{"name": "fixed", "user": object{"token": secret}}}
	for i := range wrappable {
		exec := object{"apiVersion": "client.authentication.k8s.io/v1beta1", "command": pick(g, "aws", "./bin/aws", "/opt/é ü/gcloud")}
		exec["args"], exec["env"] = []string{"eks", secret}, []object{{"name": "KEY", "value": secret}}
		for _, name := range []string{"args", "env"} {
			exec[name] = pick(g, exec[name], exec[name], nil, any([]string{}))
			if g.IntN(4) == 0 {
				delete(exec, name)
			}
		}
		users = append(users, object{"name": fmt.Sprint("üser-", i), "user": object{"exec": exec}})
	}
	config := object{"apiVersion": "v1", "kind": "Config", "users": users}
	data, _ := json.MarshalIndent(config, "", pick(g, "  ", "\t"))
	if g.IntN(2) == 0 {
		data, _ = json.Marshal(config)
	}
	return strings.ReplaceAll(string(data), `":`, pick(g, `":`, `" :`))
}

func (g generator) yaml(wrappable int) string {
	text := pick(g, "", "---\n", "# "+secret+" \u2028\n") +
		"apiVersion: v1\nkind: Config\nusers:\n- {name: fixed, user: {token: " + secret + "}}\n"
	text += "- name: by-hand\n  user:\n" +
		"    exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: kubemint, args: [credential, --, aws]}\n"
	for i := range wrappable {
		text += fmt.Sprintf("- name: üser-%d\n  user:\n    exec:%s\n", i, pick(g, g.blockExec, g.blockExec, g.flowExec)())
	}
	return strings.TrimSuffix(text, pick(g, "", "\n"))
}

func (g generator) shuffled(entries ...string) []string {
	g.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
	return strings.FieldsFunc(strings.Join(entries, "\x00"), func(r rune) bool { return r == 0 })
}

func (g generator) flowExec() string {
	entries := g.shuffled(
		"apiVersion: client.authentication.k8s.io/v1beta1", "installHint: 'für '' ]'",
		pick(g, "command: aws", `"command": "aws"`, "command: '../x, y/aws'"),
		pick(g, "", "args: ", "args: null", "args: [ ]", "args: [eks, "+secret+",]"),
		pick(g, "", "env: ~", "env: [{name: KEY, value: "+secret+"}]"),
	)
	return " {" + strings.Join(entries, pick(g, ", ", " ,\n        ")) + "}"
}

func (g generator) blockExec() string {
	comment := func() string { return pick(g, "", "", "  # "+secret, "\n# "+secret, "\n") }
	indent := pick(g, "", "  ", "    ")
	list := func(name, inline string, items ...string) string {
		block := name + ":" + comment()
		for _, item := range items {
			block += "\n" + indent + pick(g, "- ", "-   ") + strings.ReplaceAll(item, "\n", "\n    "+indent) + comment()
		}
		return pick(g, block, block, block, "", name+":", name+": null", name+":   ~", name+": []", name+": "+inline, name+":\n  "+inline)
	}
	entries := g.shuffled(
		"apiVersion: client.authentication.k8s.io/v1"+pick(g, "beta1", "\ninteractiveMode: Never"),
		pick(g, "command: aws", "command:   'aws'", `command: "a\x77s"`, `"command": aws`, "command: ./bin/aws", "command: /a, [b]/kubelogin",
			"command: /Program\n  Files/aws", "command:\n  gke-gcloud-auth-plugin"),
		list("args", "[ eks,\n    \""+secret+"\" ]", "--region", "'é'", secret),
		list("env", "[{name: KEY, value: "+secret+"}]", "{name: A,\nvalue: "+secret+"}", "\nname: B\nvalue: >-\n  "+secret+"\n"),
		pick(g, "", "provideClusterInfo: true", "installHint: |\n  command: "+secret+"\n"),
	)
	text := ""
	for _, entry := range entries {
		text += "\n" + entry + comment()
	}
	return strings.ReplaceAll(text, "\n", "\n      ")
}
