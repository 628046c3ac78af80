package store

import (
	"github.com/zalando/go-keyring"
	secretservice "github.com/zalando/go-keyring/secret_service"
)

// getItem is keyring.Get. That also unlocks twice and closes its session, and every
// cache hit would wait for those calls. So an item that is unlocked is read without them.
func getItem(name string) (string, error) {
	bus, err := secretservice.NewSecretService()
	if err != nil {
		return "", err
	}
	items, err := bus.SearchItems(bus.GetLoginCollection(), map[string]string{"service": service, "username": name})
	if err != nil || len(items) == 0 {
		return keyring.Get(service, name)
	}
	session, err := bus.OpenSession()
	if err != nil {
		return "", err
	}
	secret, err := bus.GetSecret(items[0], session.Path())
	if err != nil {
		return keyring.Get(service, name)
	}
	return string(secret.Value), nil
}
