//go:build !linux

package store

import "github.com/zalando/go-keyring"

func getItem(name string) (string, error) { return keyring.Get(service, name) }
