//go:build manual

// With this tag, the program writes its man pages into the folder that it is
// given. The real one does without that library, which would slow its start.
package main

import (
	"log"
	"os"

	"github.com/spf13/cobra/doc"

	"github.com/kubemint/kubemint/internal/app/cli"
)

func main() {
	root := cli.NewRoot("", nil)
	root.DisableAutoGenTag = true
	if err := doc.GenManTree(root, &doc.GenManHeader{Source: "kubemint", Manual: "kubemint manual"}, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}
