package eks

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/aws-sdk-go-v2/service/sts/types"
)

// A role is one step of a chain. Its JSON has the names of the aws provider's assume_role block.
type role struct {
	ARN            string            `json:"role_arn"`
	ExternalID     string            `json:"external_id"`
	SessionName    string            `json:"session_name"`
	SourceIdentity string            `json:"source_identity"`
	Tags           map[string]string `json:"tags"`
	TransitiveKeys []string          `json:"transitive_tag_keys"`
}

// parseRoles reads the value of assume_role. Like the aws provider, it skips an entry that names no role.
func parseRoles(text string) (roles []role, err error) {
	decoder := json.NewDecoder(strings.NewReader(cmp.Or(text, "[]")))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&roles) != nil {
		return nil, errors.New("must be a JSON list of objects with role_arn, and any of external_id, session_name, " +
			"source_identity, tags and transitive_tag_keys")
	}
	roles = slices.DeleteFunc(roles, func(r role) bool { return r.ARN == "" })
	for _, r := range roles {
		if err := checkRoleARN(r.ARN); err != nil {
			return nil, fmt.Errorf("has a role_arn that %w", err)
		}
	}
	return roles, nil
}

func checkRoles(text string) error {
	_, err := parseRoles(text)
	return err
}

// assume returns the keys of a session in r, for which cfg's credentials ask.
func (r role) assume(cfg aws.Config, life time.Duration) aws.CredentialsProvider {
	return stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), r.ARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.Duration, o.TransitiveTagKeys = r.SessionName, life, r.TransitiveKeys
		if r.ExternalID != "" {
			o.ExternalID = &r.ExternalID
		}
		if r.SourceIdentity != "" {
			o.SourceIdentity = &r.SourceIdentity
		}
		for _, key := range slices.Sorted(maps.Keys(r.Tags)) {
			o.Tags = append(o.Tags, types.Tag{Key: &key, Value: aws.String(r.Tags[key])})
		}
	})
}

// A webIdentity is a role that is assumed with an OpenID Connect token, and so needs no AWS keys.
type webIdentity struct{ role, token string }

func (w webIdentity) GetIdentityToken() ([]byte, error) { return []byte(w.token), nil }

func (w webIdentity) assume(cfg aws.Config, sessionName string) aws.CredentialsProvider {
	return stscreds.NewWebIdentityRoleProvider(sts.NewFromConfig(cfg), w.role, w, func(o *stscreds.WebIdentityRoleOptions) {
		o.RoleSessionName = sessionName
	})
}
