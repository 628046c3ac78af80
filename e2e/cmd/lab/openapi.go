package main

import (
	"context"
	"net/http"
	"os"
	"time"

	"github.com/kubemint/kubemint/e2e/lab"
	"github.com/kubemint/kubemint/internal/serve/apischema"
)

// openAPI writes the structure of a new API server's kinds to path.
func openAPI(path string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "lab-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	c, err := lab.New(dir)
	if err != nil {
		return err
	}
	defer c.Stop()
	err = c.Start(ctx)
	if err != nil {
		return err
	}
	whole, err := c.Do(ctx, http.MethodGet, "/openapi/v2", "")
	if err != nil {
		return err
	}
	document, err := apischema.Parse(whole)
	if err != nil {
		return err
	}
	return os.WriteFile(path, document.Pack(), 0o644)
}
