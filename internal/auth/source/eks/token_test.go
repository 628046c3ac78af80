package eks

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
)

func TestTheVector(t *testing.T) {
	s := signer{region: "us-east-1", keys: aws.Credentials{AccessKeyID: "AKIDEXAMPLE", SecretAccessKey: "secret"}}
	if err := s.locate(t.Context()); err != nil {
		t.Fatal(err)
	}
	now := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	c, err := s.token(t.Context(), "demo", now)
	if err != nil {
		t.Fatal(err)
	}
	address, _ := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(c.Token, "k8s-aws-v1."))
	if !strings.HasSuffix(string(address), "&X-Amz-Signature=458d95ab6e7c27e5a093e2dd392c981ee51bc0d986e396fcf71e27376b94ad6c") {
		t.Errorf("the signed request is %s", address)
	}
	if life := c.Expiry.Sub(now); life != 14*time.Minute {
		t.Errorf("the token lasts %s", life)
	}
}

func TestEveryPartition(t *testing.T) {
	for region, domain := range map[string]string{
		"eu-west-1": "amazonaws.com", "us-gov-west-1": "amazonaws.com", "cn-north-1": "amazonaws.com.cn", "eusc-de-east-1": "amazonaws.eu",
		"us-iso-east-1": "c2s.ic.gov", "us-isob-east-1": "sc2s.sgov.gov", "eu-isoe-west-1": "cloud.adc-e.uk", "us-isof-south-1": "csp.hci.ic.gov",
	} {
		s := signer{region: region}
		if err := s.locate(t.Context()); err != nil || s.sts != "sts."+region+"."+domain || s.eksHost() != "eks."+region+"."+domain {
			t.Errorf("%s has the hosts %s and %s: %v", region, s.sts, s.eksHost(), err)
		}
	}
}
