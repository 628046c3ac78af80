//go:build unix

package artifact

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
)

// pack makes an archive from lines: "NAME" is a file that holds its name,
// "NAME>TARGET" a symbolic link, and "NAME=TARGET" a hard link.
func pack(lines string) []byte {
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	archive := tar.NewWriter(zipped)
	for line := range strings.SplitSeq(lines, "\n") {
		h := &tar.Header{Name: line, Mode: 0o4777, Size: int64(len(line))}
		if name, target, ok := strings.Cut(line, ">"); ok {
			h = &tar.Header{Name: name, Linkname: target, Typeflag: tar.TypeSymlink}
		} else if name, target, ok := strings.Cut(line, "="); ok {
			h = &tar.Header{Name: name, Linkname: target, Typeflag: tar.TypeLink}
		}
		if archive.WriteHeader(h) == nil {
			_, _ = archive.Write([]byte(line))
		}
	}
	_, _ = archive.Close(), zipped.Close()
	return data.Bytes()
}

// newRoot returns an empty folder beside a file named "outside".
func newRoot(t *testing.T) *os.Root {
	parent, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	dir := filepath.Join(parent, "root")
	_, _ = os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(parent, "outside"), nil, 0o600)
	root, err := os.OpenRoot(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = root.Close() })
	return root
}

func listing(root *os.Root) (names []string) {
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	})
	return names
}

func TestUnpackKeepsOnlyLinksThatStayInside(t *testing.T) {
	root := newRoot(t)
	notes, err := Unpack(pack("./a/main.tf\nb/in>../a/main.tf\nb/up>..\nsly>b/up/../outside\nout>../outside\nabs>/\nloop>loop"), root)
	if err != nil {
		t.Fatal(err)
	}
	if want, got := []string{"a/main.tf", "b/in", "b/up"}, listing(root); !reflect.DeepEqual(want, got) || len(notes) != 4 {
		t.Error(notes, got, want)
	}
	if info, err := root.Stat("b/in"); err != nil || info.Mode() != 0o700 {
		t.Error(info, err)
	}
}

func TestUnpackRefuses(t *testing.T) {
	whole := pack("a")
	for want, archive := range map[string][]byte{
		`"../outside" leads out`: pack("../outside"), `"/abs" leads out`: pack("/abs"), "not a file, a folder": pack("hard=../outside"),
		"more than 100000 files": pack("a\nb\nc\nd"), "more than 1024 MiB": pack("0123456789\n1123456789"),
		"does not end": whole[:len(whole)-2], "invalid header": []byte("<html>not an archive"),
	} {
		small := &tree{root: newRoot(t), bytes: 15, entries: 3}
		if _, err := small.unpack(archive); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestASourceJustOverALimitIsRefusedUnread(t *testing.T) {
	checkout := newRoot(t)
	file, err := checkout.Create("large")
	if err != nil {
		t.Fatal(err)
	}
	_, _ = file.Truncate(maxBytes+1), file.Close()
	root := newRoot(t)
	_, err = Copy(t.Context(), checkout.Name(), root)
	if err == nil || !strings.Contains(err.Error(), "more than 1024 MiB") || len(listing(root)) > 0 {
		t.Errorf("got %v, and the files %q", err, listing(root))
	}

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(maxArchive+1))
	}))
	defer server.Close()
	_, err = Artifact{URL: server.URL}.download(t.Context(), new(http.Transport))
	if err == nil || !strings.Contains(err.Error(), "larger than 256 MiB") {
		t.Errorf("got %v", err)
	}
}

func FuzzUnpack(f *testing.F) {
	for _, seed := range []string{
		"a/b\nc>a", "up>..\nup/outside", "a/../../outside",
		"x>.\nx/y>..\nz>y/outside", "d/up>..\nd/up/e>../outside", "a>b/../../outside\nb/c",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, lines string) {
		root := newRoot(t)
		_, err := Unpack(pack(lines), root)
		parent := filepath.Dir(root.Name())
		entries, _ := os.ReadDir(parent)
		if content, _ := os.ReadFile(filepath.Join(parent, "outside")); len(entries) != 2 || len(content) > 0 {
			t.Fatal("something was written outside")
		}
		if err != nil {
			return
		}
		for _, name := range listing(root) {
			path, err := filepath.EvalSymlinks(filepath.Join(root.Name(), name))
			if err == nil && !strings.HasPrefix(path+"/", root.Name()+"/") {
				t.Errorf("%s leads to %s", name, path)
			}
		}
	})
}

func TestCopyLeavesOutWhatIsNotSource(t *testing.T) {
	checkout := newRoot(t)
	archive := pack("main.tf\nsame.tf>main.tf\n.git/config\nm/.terraform/terraform.tfstate\ncache/work/x")
	if _, err := Unpack(archive, checkout); err != nil {
		t.Fatal(err)
	}
	// The copy itself lies inside the checkout.
	root, err := checkout.OpenRoot("cache/work")
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	_ = checkout.Symlink("../outside", "out")
	notes, err := Copy(t.Context(), checkout.Name(), root)
	if want, got := []string{"main.tf", "same.tf", "x"}, listing(root); err != nil || !reflect.DeepEqual(want, got) || len(notes) != 1 {
		t.Error(err, notes, got, want)
	}
}

func TestTheURLNamesAService(t *testing.T) {
	for url, want := range map[string]string{
		"http://source-controller.flux-system.svc.cluster.local./a.tar.gz": "flux-system svc/source-controller 80",
		"http://sc.flux:9090/a": "flux svc/sc 9090", "http://sc/a": "own svc/sc 80",
		"https://sc.flux.svc/a": "", "http://files.example.com/a": "", "http://192.0.2.1/a": "",
		"http://sc.Bad_/a": "", "file:///a": "", "http:///a": "",
	} {
		got := ""
		if target, err := (Artifact{URL: url, Namespace: "own"}).service(); err == nil {
			got = target.Namespace + " " + target.String() + " " + target.Port
		}
		if got != want {
			t.Errorf("%s gave %q, want %q", url, got, want)
		}
	}
}
